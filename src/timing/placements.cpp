#include "timing/placements.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "stats/quantile.hpp"
#include "timing/familiarity.hpp"
#include "timing/figures.hpp"
#include "timing/pairs.hpp"
#include "timing/pinning.hpp"
#include "timing/stopping.hpp"
#include "timing/warm_up.hpp"

namespace kg {
namespace {

// A placement prepares both kernels again on other memory, since the same code can be a quarter
// quicker when its data falls otherwise into the caches. What moves each time:
//
// - The process, if the kernel starts quickly. Python, CUDA and slow libraries keep their workers.
// - The stack and the heap, and the pages that a kept worker's calls use (worker/shuffle.hpp).
// - Tensors, which get new pages and a random offset. Large inputs, and a sequence's, stay.
//
// Where a function lies within its library is part of the code, and no placement changes that.

// Enough in one process to show a fault that starts late.
constexpr int64_t first_placement_pairs = 30;
constexpr size_t watched_placements = 3;
constexpr int64_t least_placement_pairs = 4;
constexpr int64_t most_placement_pairs = 64;
// The order of a pair, and an interruption, are nothing beside calls as long as this.
constexpr double long_pair_s = 0.05;

class Placements {
 public:
  Placements(const CaseContext& context, const Examination& exam, Sampler& sampler, Random& random,
             Timing& timing)
      : context_(context),
        exam_(exam),
        sampler_(sampler),
        random_(random),
        timing_(timing),
        pairs_(exam.oracle, sampler, random, timing),
        budget_{context.kernels.options().time_budget_s.value_or(default_time_budget_s),
                !context.kernels.options().time_budget_s},
        is_threaded_(std::ranges::any_of(sampler.sides(), [&](Side side) {
          return exam.sides[side].usage().threaded || sampler.threads(side).size() > 1;
        })) {}

  void run(int64_t most_queued_calls) {
    take_first(most_queued_calls);
    if (timing_.round.samples.empty()) return;
    // A simulator's calls are worth checking, but its times are made up.
    if (context_.kernels.is_simulated(context_.device)) return take_next();
    take_until_enough();
    if (keeps_a_worker() && is_narrow(timing_)) take_as_many_in_fresh_workers();
    if (timing_.verdict == TimingVerdict::inconclusive) explain_inconclusive(timing_, spent());
  }

 private:
  Spent spent() const { return {placement_ + 1, watch_.seconds(), placing_s_}; }

  void take_until_enough() {
    for (int64_t next_look = 0;; take_next()) {
      if (placement_ < next_look && watch_.seconds() < budget_.seconds) continue;
      next_look = placement_ + 1 + placement_ / 16;  // a look sorts the samples
      update_figures();
      if (is_enough(timing_, is_unchanged(), budget_, spent())) return;
    }
  }

  bool keeps_a_worker() const {
    return std::ranges::any_of(sampler_.sides(), [&](Side side) {
      const KernelSpec& spec = exam_.definition.kernel_of(side);
      return !context_.kernels.get(name_of(side), spec, context_.device).starts_quickly;
    });
  }

  // Placements in one worker share the addresses of its code, which are worth a percent or two.
  // When half come from another, the interval spans whatever the two disagree on.
  void take_as_many_in_fresh_workers() {
    context_.kernels.change_addresses();
    for (const Side side : sampler_.sides()) sampler_.retire(side);
    cold_counts_.clear();
    for (const int64_t last = 2 * placement_ + 1; placement_ < last;) take_next();
    take_until_enough();
  }

  bool is_unchanged() const { return exam_.evidence.figures.unchanged == true; }
  void update_figures() { compute_figures(timing_, exam_.definition.problem, is_unchanged()); }

  // Only once the workers have started, since thread pools size themselves by the cores they see.
  void pin(std::optional<Pinning>& pinning) const {
    if (!traits_of(context_.device).is_host) return;
    const auto threads = [this] {
      std::vector<pid_t> all;
      for (const Side side : sampler_.sides())
        std::ranges::copy(sampler_.threads(side), std::back_inserter(all));
      return all;
    };
    pinning.emplace(threads, is_threaded_ ? context_.kernels.options().threads : 1);
  }

  void take_first(int64_t most_queued_calls) {
    std::optional<Pinning> pinning;
    pin(pinning);
    const Timing blank = timing_;
    const double target_ms = sample_target_ms(exam_.definition.problem, is_threaded_);
    if (sampler_.batches_calls())
      find_inner(pairs_, timing_, target_ms, budget_.seconds / 8, most_queued_calls);
    keep_warm(first_series());
    if (!timing_.round.samples.empty() && !context_.kernels.is_simulated(context_.device)) {
      update_figures();
      if (gains_from_familiar_values(exam_, sampler_, random_, timing_)) start_on_new_values(blank);
    }
    sampler_.audit_addresses();
    // Familiarity and validation have made some calls too.
    most_cold_pairs_ = pairs_.count() + 40 / timing_.inner;
  }

  void start_on_new_values(const Timing& blank) {
    timing_ = blank;
    timing_.values = "new";
    if (times_passes(timing_))
      leave_out_passes(timing_, "a forward call would meet values that it has seen");
    watch_ = Stopwatch();
    keep_warm(first_series());
    if (!timing_.round.samples.empty()) update_figures();
    // By now any cache is as full as it will get.
    if (const auto values = pairs_.new_values()) sampler_.check_on(*values);
  }

  std::vector<Pair> series_while(const std::function<bool(std::span<const Pair>)>& wants_more) {
    std::vector<Pair> series;
    const Stopwatch watch;
    double kept_at_s = 0;
    do {
      if (Pair pair = pairs_.take(); !pair.empty()) {
        series.push_back(std::move(pair));
        kept_at_s = watch.seconds();
      } else {
        ++timing_.discarded_samples;
      }
    } while (watch.seconds() - kept_at_s <= budget_.seconds &&
             (series.empty() || wants_more(series)));
    return series;
  }

  std::vector<Pair> first_series() {
    const Stopwatch watch;
    return series_while([&](std::span<const Pair> series) {
      return std::ssize(series) < first_placement_pairs && watch.seconds() < budget_.seconds / 8;
    });
  }

  // A kernel may tune itself over many calls, and must get as many here as it had at first.
  std::vector<Pair> series_until_warm() {
    const Stopwatch watch;
    return series_while([&](std::span<const Pair> series) {
      const bool has_time = watch.seconds() < budget_.seconds / 8;
      return std::ssize(series) < most_cold_pairs_ &&
             (has_time ? !has_warmed_up(series, timing_) : is_plainly_cold(series.back(), timing_));
    });
  }

  // Gives the number that it drops.
  int64_t keep_warm(const std::vector<Pair>& series) {
    const int64_t cold = count_cold_pairs(series);
    for (const Pair& pair : std::span(series).subspan(cold)) keep(pair);
    return cold;
  }

  void take_next() {
    ++placement_;
    const Stopwatch placing;
    sampler_.move_to({random_.next() | 1});
    std::optional<Pinning> pinning;
    pin(pinning);
    if (cold_counts_.empty()) {
      placing_s_ += placing.seconds();
      cold_pairs_ = keep_warm(series_until_warm());
      cold_counts_.push_back(cold_pairs_);
      return;
    }
    std::vector<Pair> series;
    while (std::ssize(series) < cold_pairs_) series.push_back(pairs_.take());
    placing_s_ += placing.seconds();
    add_short_series(series, placing.seconds());
    for (const Pair& pair : std::span(series).subspan(cold_pairs_)) keep(pair);
    if (cold_counts_.size() < watched_placements) review_cold_pairs(std::move(series));
  }

  // Noise can look like warming up, but not in most placements.
  void review_cold_pairs(std::vector<Pair> series) {
    std::erase_if(series, [](const Pair& pair) { return pair.empty(); });
    const bool has_ended_cold = series.empty() || is_plainly_cold(series.back(), timing_);
    cold_counts_.push_back(has_ended_cold ? cold_pairs_ : count_cold_pairs(series));
    if (cold_counts_.size() == watched_placements) cold_pairs_ = std::llround(median(cold_counts_));
  }

  // The more a placement has cost, the more is got out of it.
  void add_short_series(std::vector<Pair>& series, double cost_s) {
    const Stopwatch sampling;
    pairs_.start_couple();
    for (int64_t taken = 1; taken <= most_placement_pairs; ++taken) {
      series.push_back(pairs_.take());
      const bool is_balanced = (taken >= least_placement_pairs && taken % 2 == 0) ||
                               sampling.seconds() > long_pair_s * taken;
      if (is_balanced && sampling.seconds() > cost_s / 3) return;
    }
  }

  void keep(Pair pair) {
    timing_.discarded_samples += pair.empty() ? 1 : 0;
    if (pair.empty()) return;
    for (TimingSample& sample : pair) sample.placement = placement_;
    for (size_t i = 0; i < timing_.phases.size(); ++i)
      timing_.phases[i].round.samples.push_back(pair[i]);
    timing_.round.samples.push_back(pair.back());
  }

  const CaseContext& context_;
  const Examination& exam_;
  Sampler& sampler_;
  Random& random_;
  Timing& timing_;
  Pairs pairs_;
  TimeBudget budget_;
  bool is_threaded_;
  int64_t placement_ = 0;
  int64_t most_cold_pairs_ = 0;
  int64_t cold_pairs_ = 0;           // dropped at the start of each fresh placement
  std::vector<double> cold_counts_;  // that the first few have needed
  Stopwatch watch_;
  double placing_s_ = 0;
};

}  // namespace

void take_placements(const CaseContext& context, const Examination& exam, Sampler& sampler,
                     Random& random, Timing& timing, int64_t most_queued_calls) {
  Placements(context, exam, sampler, random, timing).run(most_queued_calls);
}

}  // namespace kg
