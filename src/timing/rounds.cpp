#include "timing/rounds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "stats/quantile.hpp"
#include "timing/figures.hpp"
#include "timing/sampler.hpp"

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
constexpr int64_t stretch = 5;
// And to this many times itself while a noisy machine keeps a likely slowdown from being proved.
constexpr double suspicious_stretch = 4;

double fastest_ms(const TimingSample& sample) {
  return std::min(sample.candidate_ms, sample.original_ms.value_or(INFINITY));
}
double slowest_ms(const TimingSample& sample) {
  return std::max(sample.candidate_ms, sample.original_ms.value_or(0));
}

// One set of workers, from warm-up to the last pair.
class Round {
 public:
  Round(Sampler& sampler, Timing& timing, const std::optional<double>& budget_s, bool cold)
      : sampler_(sampler),
        timing_(timing),
        budget_s_(budget_s.value_or(default_time_budget_s)),
        may_stretch_(!budget_s),
        cold_(cold) {}

  void run() {
    timing_.round = {};
    timing_.inner = 1;
    warm_up();
    const Stopwatch sampling;
    int64_t next_look = 0;
    double deadline_s = budget_s_;
    for (int64_t taken = 1;; ++taken) {
      if (const auto sample = sampler_.pair(timing_.inner)) {
        timing_.round.samples.push_back(*sample);
      } else {
        ++timing_.discarded_samples;
      }
      seconds_a_pair_ = sampling.seconds() / static_cast<double>(taken);
      const bool out_of_time = watch_.seconds() >= deadline_s || taken >= most_pairs;
      if (taken < next_look && !out_of_time) continue;
      next_look = taken + 1 + taken / 16;  // a look sorts the samples
      if (is_enough(out_of_time)) return;
      if (may_stretch_) deadline_s = budget_s_ * (looks_slower() ? suspicious_stretch : 1);
      if (watch_.seconds() < deadline_s && taken < most_pairs) continue;
      if (!may_stretch_ || taken >= stretch * minimum_pairs(timing_.alpha)) return;
    }
  }

  double seconds_a_pair() const { return seconds_a_pair_; }

 private:
  // Finds the inner count, and goes on while the times still fall. Each side has made one call.
  void warm_up() {
    constexpr size_t window = 3;
    const double target_ms = sampler_.is_threaded() ? least_threaded_sample_ms : least_sample_ms;
    std::vector<double> totals;
    while (watch_.seconds() < budget_s_ / 8) {
      const auto sample = sampler_.pair(timing_.inner);
      if (!sample) continue;
      double wanted =
          std::min(target_ms / fastest_ms(*sample), most_sample_ms / slowest_ms(*sample));
      if (timing_.clock != "wall") wanted = std::min(wanted, most_queued_calls);
      if (!cold_ && wanted > 1.2 * static_cast<double>(timing_.inner)) {
        timing_.inner = std::min(static_cast<int64_t>(std::ceil(wanted)), 100 * timing_.inner);
        // Or every slot would be written equally often, and a skipped call could go unseen.
        if (timing_.inner % 3 == 0) ++timing_.inner;
        totals.clear();
        continue;
      }
      totals.push_back(sample->candidate_ms + sample->original_ms.value_or(0));
      if (totals.size() < 2 * window) continue;
      const auto recent = totals.end() - window;
      if (median({recent, totals.end()}) > 0.98 * median({recent - window, recent})) return;
    }
  }

  bool looks_slower() const {
    const std::vector<double> ratios = speedups(timing_.round.samples);
    if (ratios.empty()) return false;
    const double typical = median(ratios);
    return timing_verdict({typical, typical}, timing_.max_slowdown) == TimingVerdict::slower;
  }

  bool is_enough(bool out_of_time) const {
    const auto pairs = std::ssize(timing_.round.samples);
    const bool impatient = out_of_time || watch_.seconds() > budget_s_ / 4;
    if (pairs < ample_pairs && !impatient) return false;
    if (!timing_.original) return pairs >= (out_of_time ? 3 : 5);
    const Interval interval = median_interval(speedups(timing_.round.samples), timing_.alpha);
    if (is_settled(interval, timing_.max_slowdown)) return true;
    return timing_verdict(interval, timing_.max_slowdown) == TimingVerdict::same &&
           (impatient || pairs >= patient_pairs);
  }

  Sampler& sampler_;
  Timing& timing_;
  double budget_s_;
  bool may_stretch_;
  bool cold_;
  Stopwatch watch_;
  double seconds_a_pair_ = 0;
};

SideTiming untimed_figures(const SideRecord& record) {
  return {.peak_bytes = record.peak_bytes.value_or(0),
          .compile_ms = record.compile_ms,
          .prepare_ms = record.prepare_ms,
          .first_call_ms = record.first_call_ms};
}

// Each process has a speed of its own, worth a percent or two and rarely more, so a slowdown counts
// only when fresh workers show it again: once if it is gross, and twice otherwise.
bool needs_confirming(const Timing& timing) {
  constexpr double gross_speedup = 0.8;
  if (timing.verdict != TimingVerdict::slower) return false;
  return timing.earlier_rounds.size() < (timing.round.speedup < gross_speedup ? 1 : 2);
}

std::optional<Timing> run_rounds(const CaseContext& context, Validation& validation, double alpha,
                                 bool paired) {
  Timing timing = blank_timing(context, validation, alpha, paired);
  const TimingSetting setting{timing.clock, timing.cache == "cold", paired};
  for (;;) {
    Sampler sampler(
        context, validation, setting,
        derive_seed(context.definition.seed + timing.earlier_rounds.size(), context.definition.id));
    Round round(sampler, timing, context.kernels.options().time_budget_s, setting.cold);
    round.run();
    if (timing.round.samples.empty()) {
      validation.skip_reason = fmt::format(
          "all {} timing samples were discarded: the device was throttled, or its stream could "
          "not be held",
          timing.discarded_samples);
      return std::nullopt;
    }
    if (context.kernels.is_simulated(context.device)) {
      sampler.audit_addresses();
      return std::nullopt;  // its calls have been checked, but its times are made up
    }
    compute_figures(timing, context.definition.problem);
    if (needs_confirming(timing)) {
      timing.earlier_rounds.push_back(timing.round);
      sampler.retire_workers();
      continue;
    }
    if (timing.verdict == TimingVerdict::inconclusive)
      explain_inconclusive(timing, round.seconds_a_pair());
    sampler.audit_addresses();
    // Remembered results would make it look far faster.
    if (timing.round.speedup.value_or(INFINITY) > 1.5)
      sampler.audit_memory_of_values(timing.candidate.median_ms);
    return timing;
  }
}

}  // namespace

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

Timing blank_timing(const CaseContext& context, const Validation& validation, double alpha,
                    bool paired) {
  constexpr std::array clock_names{"wall", "device", "graph"};
  const TimingSpec& spec = context.definition.timing;
  const bool on_cpu = context.device == "cpu";
  Timing timing{.alpha = alpha};
  timing.max_slowdown = context.kernels.options().max_slowdown.value_or(
      spec.max_slowdown.value_or(default_max_slowdown));
  timing.clock = clock_names[static_cast<size_t>(on_cpu ? ClockKind::wall
                                                        : spec.clock.value_or(ClockKind::device))];
  timing.cache =
      spec.cache.value_or(on_cpu ? CacheState::warm : CacheState::cold) == CacheState::cold
          ? "cold"
          : "warm";
  timing.candidate = untimed_figures(validation.candidate.record);
  if (paired) timing.original = untimed_figures(validation.original.value().record);
  return timing;
}

Finding slowdown(const Timing& timing) {
  const auto percent = [](double speedup) { return 100 * (1 / speedup - 1); };
  const Interval& interval = timing.round.speedup_interval.value();
  return {.kind = FindingKind::slower,
          .message = fmt::format(
              "{:.1f}% slower than the original (between {:.1f}% and {:.1f}%), where {:g}% is "
              "tolerated: {:.4g} ms against {:.4g} ms, in {} separate pairs of processes",
              percent(timing.round.speedup.value()), percent(interval.high), percent(interval.low),
              timing.max_slowdown, timing.candidate.median_ms, timing.original.value().median_ms,
              timing.earlier_rounds.size() + 1),
          .stage = "timing"};
}

bool is_starved(const Timing& timing) {
  return timing.original && std::ssize(timing.round.samples) < minimum_pairs(timing.alpha);
}

std::optional<Timing> time_case(const CaseContext& context, Validation& validation, double alpha) {
  for (bool paired = validation.trials.front().original.has_value();; paired = false) {
    try {
      std::optional<Timing> timing = run_rounds(context, validation, alpha, paired);
      if (timing && timing->verdict == TimingVerdict::slower)
        validation.findings.push_back(slowdown(*timing));
      return timing;
    } catch (const TimedFault& fault) {
      Finding& finding = validation.findings.emplace_back(fault.finding);
      finding.stage = "timing";
      finding.message.insert(0, "while timed, ");
      if (finding.kernel == "candidate") return std::nullopt;
      finding.message.insert(0, fmt::format("{}: ", name_of(finding.kind)));
      finding.kind = FindingKind::original_unavailable;
      finding.severity = Severity::warning;
    }
  }
}

}  // namespace kg
