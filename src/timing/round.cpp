#include "timing/round.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "stats/quantile.hpp"
#include "timing/familiarity.hpp"
#include "timing/figures.hpp"
#include "timing/pinning.hpp"

namespace kg {
namespace {

// Waking a worker, and its threads, disturbs the first tens of microseconds of a sample.
constexpr double least_sample_ms = 0.25;
constexpr double least_threaded_sample_ms = 1;
// The slower side of a lopsided pair must not use up the budget.
constexpr double most_sample_ms = 20;
// A held stream queues only so many launches, and its clock does not see the host make them.
constexpr double most_queued_calls = 256;
// Enough for quartiles worth quoting, when pairs are cheap.
constexpr int64_t ample_pairs = 30;
// By then an interval that still includes "faster" is within noise of "same".
constexpr int64_t patient_pairs = 300;
constexpr int64_t most_pairs = 20000;
// The default budget stretches to this many times the fewest pairs that can give a verdict.
// It stretches less for calls that take seconds each.
constexpr int64_t stretch = 5;
constexpr int64_t slow_stretch = 2;
// And to this many times itself while a noisy machine keeps a likely slowdown from being proved.
constexpr double suspicious_stretch = 4;

double fastest_ms(const TimingSample& sample) {
  return std::min(sample.candidate_ms, sample.original_ms.value_or(INFINITY));
}
double slowest_ms(const TimingSample& sample) {
  return std::max(sample.candidate_ms, sample.original_ms.value_or(0));
}

bool looks_slower(const TimingRound& round, double max_slowdown) {
  return round.speedup.value_or(1) * (1 + max_slowdown / 100) < 1;
}

void explain_inconclusive(Timing& timing, double seconds_a_pair) {
  const std::vector<double> ratios = speedups(timing.round.samples);
  const int64_t needed = pairs_to_settle(ratios, timing.alpha, timing.max_slowdown);
  if (is_starved(timing)) {
    timing.reason = fmt::format("the budget allowed {} pairs, and a verdict needs {}",
                                ratios.size(), minimum_pairs(timing.alpha));
  } else {
    const Interval& interval = timing.round.speedup_interval.value();
    timing.reason = fmt::format(
        "after {} pairs the speed-up lies between {:.3f} and {:.3f}, which includes a slowdown of "
        "{:g}%",
        ratios.size(), interval.low, interval.high, timing.max_slowdown);
  }
  if (timing.discarded_samples > 0)
    timing.reason += fmt::format("; {} more were taken while the device was throttled",
                                 timing.discarded_samples);
  if (needed == 0 || needed > most_pairs) {
    timing.reason += "; it is too near that limit for any budget to settle";
    return;
  }
  // Twice the estimate, which is itself only an even chance.
  timing.budget_needed_s =
      2 * seconds_a_pair * static_cast<double>(std::max<int64_t>(needed, std::ssize(ratios)));
  timing.reason += fmt::format("; --time-budget {:g} should settle it",
                               std::ceil(*timing.budget_needed_s * 10) / 10);
}

class Round {
 public:
  Round(const CaseContext& context, Oracle& oracle, Sampler& sampler, Random& random,
        Timing& timing)
      : problem_(context.definition.problem),
        oracle_(oracle),
        sampler_(sampler),
        random_(random),
        timing_(timing),
        budget_s_(context.kernels.options().time_budget_s.value_or(default_time_budget_s)),
        may_stretch_(!context.kernels.options().time_budget_s),
        deadline_s_(budget_s_) {}

  void run(bool threaded) {
    timing_.inner = 1;
    if (sampler_.batches_calls() && timing_.values != "new")
      warm_up(threaded ? least_threaded_sample_ms : least_sample_ms);
    const Stopwatch sampling;
    int64_t taken = 0;
    for (int64_t next_look = 0;;) {
      keep(take_pair());
      ++taken;
      if (taken < next_look && !is_out_of_time(taken)) continue;
      next_look = taken + 1 + taken / 16;  // a look sorts the samples
      if (!timing_.round.samples.empty()) compute_figures(timing_, problem_);
      if (is_enough(taken)) break;
    }
    if (timing_.verdict == TimingVerdict::inconclusive)
      explain_inconclusive(timing_, sampling.seconds() / static_cast<double>(taken));
    // By now any cache is as full as it will get.
    if (const auto values = new_values()) sampler_.check_on(*values);
  }

 private:
  std::unique_ptr<Trial> new_values() {
    return timing_.values == "new" ? oracle_.redrawn_for_timing(random_.next()) : nullptr;
  }

  // A sample from each side, in random order: one for each stage, and the whole last. There are
  // none if the device throttled.
  std::vector<TimingSample> take_pair() {
    sampler_.start_pair(timing_.inner);
    const std::unique_ptr<Trial> values = new_values();
    const auto take = [&](Side side) {
      return values ? sampler_.take_on(side, *values, false) : sampler_.take(side);
    };
    const bool original_first = timing_.original && random_.below(2) == 0;
    Sampler::Sample theirs;
    if (original_first) theirs = take(Side::original);
    const Sampler::Sample ours = take(Side::candidate);
    if (timing_.original && !original_first) theirs = take(Side::original);
    if (values) sampler_.spot_check(*values);
    if (ours.throttled || theirs.throttled) return {};

    // A clock can read the same twice, and a ratio needs more than zero.
    const double least_ms = 1e-6 / static_cast<double>(timing_.inner);
    std::vector<TimingSample> pair(ours.ms.size(), {original_first});
    for (size_t i = 0; i < pair.size(); ++i) {
      pair[i].candidate_ms = std::max(ours.ms[i], least_ms);
      if (timing_.original) pair[i].original_ms = std::max(theirs.ms[i], least_ms);
    }
    return pair;
  }

  void keep(const std::vector<TimingSample>& pair) {
    timing_.discarded_samples += pair.empty() ? 1 : 0;
    if (pair.empty()) return;
    for (size_t i = 0; i < timing_.phases.size(); ++i)
      timing_.phases[i].round.samples.push_back(pair[i]);
    timing_.round.samples.push_back(pair.back());
  }

  // Finds the inner count, and goes on while the times still fall. Each side has made one call.
  void warm_up(double target_ms) {
    constexpr size_t window = 3;
    std::vector<double> totals;
    while (watch_.seconds() < budget_s_ / 8) {
      const std::vector<TimingSample> pair = take_pair();
      if (pair.empty()) continue;
      const TimingSample& sample = pair.back();
      double wanted = std::min(target_ms / fastest_ms(sample), most_sample_ms / slowest_ms(sample));
      if (timing_.clock != "wall") wanted = std::min(wanted, most_queued_calls);
      if (timing_.cache != "cold" && wanted > 1.2 * static_cast<double>(timing_.inner)) {
        timing_.inner = std::min(static_cast<int64_t>(std::ceil(wanted)), 100 * timing_.inner);
        // Or every slot would be written equally often, and a skipped call could go unseen.
        if (timing_.inner % 3 == 0) ++timing_.inner;
        totals.clear();
        continue;
      }
      totals.push_back(sample.candidate_ms + sample.original_ms.value_or(0));
      if (totals.size() < 2 * window) continue;
      const auto recent = totals.end() - window;
      if (median({recent, totals.end()}) > 0.98 * median({recent - window, recent})) return;
    }
  }

  bool is_out_of_time(int64_t taken) const {
    return watch_.seconds() >= deadline_s_ || taken >= most_pairs;
  }

  // The one stopping rule.
  bool is_enough(int64_t taken) {
    const auto suspicious = [&](const auto& timed) {
      return looks_slower(timed.round, timing_.max_slowdown);
    };
    const bool may_fail = suspicious(timing_) || std::ranges::any_of(timing_.phases, suspicious);
    if (may_stretch_) deadline_s_ = budget_s_ * (may_fail ? suspicious_stretch : 1);
    const bool out_of_time = is_out_of_time(taken);
    const bool impatient = out_of_time || watch_.seconds() > budget_s_ / 4;
    const auto pairs = std::ssize(timing_.round.samples);

    const auto is_closed = [&](const TimingRound& round) {
      if (!round.speedup_interval) return !timing_.original && pairs >= (out_of_time ? 3 : 5);
      return is_settled(*round.speedup_interval, timing_.max_slowdown) ||
             (timing_verdict(*round.speedup_interval, timing_.max_slowdown) ==
                  TimingVerdict::same &&
              (impatient || pairs >= patient_pairs));
    };
    // Past the budget, a stage is worth more pairs only if it might fail the case.
    const auto is_done = [&](const PhaseTiming& phase) {
      return is_closed(phase.round) || (out_of_time && !suspicious(phase));
    };
    if ((pairs >= ample_pairs || impatient) && is_closed(timing_.round) &&
        std::ranges::all_of(timing_.phases, is_done))
      return true;
    const int64_t times = watch_.seconds() < 20 * budget_s_ ? stretch : slow_stretch;
    return out_of_time && (!may_stretch_ || taken >= times * minimum_pairs(timing_.alpha));
  }

  const Problem& problem_;
  Oracle& oracle_;
  Sampler& sampler_;
  Random& random_;
  Timing& timing_;
  double budget_s_;
  bool may_stretch_;
  double deadline_s_;
  Stopwatch watch_;
};

}  // namespace

void take_round(const CaseContext& context, const Examination& exam, Sampler& sampler,
                Random& random, Timing& timing) {
  const auto threads = [&] {
    std::vector<pid_t> all;
    for (const Side side : sampler.sides())
      std::ranges::copy(sampler.threads(side), std::back_inserter(all));
    return all;
  };
  const bool threaded = std::ranges::any_of(sampler.sides(), [&](Side side) {
    return exam.sides[side].usage().threaded || sampler.threads(side).size() > 1;
  });
  std::optional<Pinning> pinning;
  if (traits_of(context.device).is_host)
    pinning.emplace(threads, threaded ? context.kernels.options().threads : 1);
  const Timing blank = timing;
  Round(context, exam.oracle, sampler, random, timing).run(threaded);
  // A simulator's times are made up.
  if (timing.round.samples.empty() || !timing.earlier_rounds.empty() ||
      context.kernels.is_simulated(context.device) ||
      !gains_from_familiar_values(exam, sampler, random, timing))
    return;
  timing = blank;
  timing.values = "new";
  Round(context, exam.oracle, sampler, random, timing).run(threaded);
}

}  // namespace kg
