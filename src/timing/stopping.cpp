#include "timing/stopping.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "judge/policy.hpp"
#include "timing/figures.hpp"

namespace kg {
namespace {

// By then an interval that still includes "faster" is within noise of "same".
constexpr int64_t patient_placements = 100;
constexpr int64_t most_placements = 5000;
// A gap this wide needs no more placements than the interval's assumption of normality does.
constexpr double gross_ratio = 1.5;
constexpr int64_t gross_placements = 5;
constexpr double narrow_ratio = 1.05;
// The default budget stretches this far for a case that has no verdict yet.
constexpr double stretch = 4;

// Noise can put the median of a real slowdown on the near side of the limit.
bool looks_slower(const TimingRound& round, double max_slowdown) {
  return round.speedup.value_or(1) * (1 + max_slowdown / 2 / 100) < 1;
}

// A case stops once its interval settles the verdict, or its budget is spent. Three kinds go on
// past the budget:
//
// - One with no interval yet gets the fewest placements that give one.
// - One that looks slower, or over 5% faster, gets enough for the interval that assumes no
//   distribution. That is `ample_`, which is 11 in a run of one case.
// - Under the default budget, one that looks slower or has under three times that many gets up to
//   four times the budget.
//
// Under a budget that the user gives, the first two hold only while the time in pairs is within it.
class Rule {
 public:
  Rule(const Timing& timing, const TimeBudget& budget, const Spent& spent)
      : ample_(ample_count(timing.alpha)), budget_(budget), spent_(spent) {}

  bool is_impatient() const { return spent_.seconds > budget_.seconds / 4; }
  bool is_out_of_time() const { return spent_.seconds >= budget_.seconds; }
  bool has_ample() const { return spent_.placements >= ample_; }

  // For the case, or one of its phases.
  bool wants_more(const TimingRound& round, double max_slowdown, bool is_whole) const {
    const Interval interval = round.speedup_interval.value();
    // Placing does not count here, or a costly prepare would leave a case with no verdict.
    const bool may_sample =
        budget_.may_stretch || spent_.seconds - spent_.placing_s < budget_.seconds;
    if (std::isinf(interval.high)) return may_sample;
    if (is_closed(interval, max_slowdown)) return false;
    if (!is_out_of_time()) return true;
    // Past the budget, a phase is worth more only if it might fail the case.
    const bool is_suspect = looks_slower(round, max_slowdown);
    const bool may_differ = is_suspect || (is_whole && round.speedup > narrow_ratio);
    if (may_differ && may_sample && !has_ample()) return true;
    return budget_.may_stretch && spent_.seconds < stretch * budget_.seconds &&
           (is_suspect || (is_whole && spent_.placements < 3 * ample_));
  }

 private:
  bool is_closed(const Interval& interval, double max_slowdown) const {
    const bool is_gross = interval.low > gross_ratio || interval.high < 1 / gross_ratio;
    // The limit may itself be gross, as when a slowdown has been accepted.
    if (!has_ample() && !is_impatient())
      return is_gross && spent_.placements >= gross_placements &&
             is_settled(interval, max_slowdown);
    return is_settled(interval, max_slowdown) ||
           (timing_verdict(interval, max_slowdown) == TimingVerdict::same &&
            (is_impatient() || spent_.placements >= patient_placements));
  }

  int64_t ample_;
  TimeBudget budget_;
  Spent spent_;
};

}  // namespace

bool is_enough(const Timing& timing, bool unchanged, const TimeBudget& budget, const Spent& spent) {
  if (spent.placements >= most_placements) return true;
  const Rule rule(timing, budget, spent);
  // No verdict hangs on these, so they get only enough for times worth quoting.
  if (unchanged || !timing.original) {
    return spent.placements >= gross_placements ||
           (rule.is_impatient() && timing.round.samples.size() >= 3);
  }
  const auto wants_more = [&](const PhaseTiming& phase) {
    return rule.wants_more(phase.round, timing.tolerated(phase), false);
  };
  return !rule.wants_more(timing.round, timing.max_slowdown, true) &&
         std::ranges::none_of(timing.phases, wants_more);
}

bool is_narrow(const Timing& timing) {
  const auto by_little = [&](const auto& timed) {
    const double speedup = timed.round.speedup.value_or(1);
    return (timed.verdict == TimingVerdict::faster && speedup < narrow_ratio) ||
           (timed.verdict == TimingVerdict::slower &&
            speedup * narrow_ratio * (1 + timing.tolerated(timed) / 100) > 1);
  };
  return timing.phases.empty() ? by_little(timing) : std::ranges::any_of(timing.phases, by_little);
}

void explain_inconclusive(Timing& timing, const Spent& spent) {
  const std::vector<double> ratios = placement_speedups(timing.round.samples);
  const int64_t needed = count_to_settle(ratios, timing.alpha, timing.max_slowdown);
  if (is_starved(timing)) {
    timing.reason = fmt::format("a verdict needs {} placements, and the budget allowed {}",
                                least_count(timing.alpha), ratios.size());
  } else {
    const Interval& interval = timing.round.speedup_interval.value();
    timing.reason = fmt::format(
        "after {} placements the speed-up lies between {:.3f} and {:.3f}, which includes a "
        "slowdown of {:g}%",
        ratios.size(), interval.low, interval.high, timing.max_slowdown);
  }
  if (timing.discarded_samples > 0)
    timing.reason += fmt::format("; {} pairs were discarded as the device was throttled",
                                 timing.discarded_samples);
  if (needed == 0 || needed > most_placements) {
    const Interval interval = timing.round.speedup_interval.value();
    timing.reason += interval.high > narrow_ratio * interval.low
                         ? "; a larger --time-budget would narrow it"
                         : "; it is too near that limit for any budget to settle";
    return;
  }
  // Twice the estimate, which is itself only an even chance.
  timing.budget_needed_s =
      2 * spent.seconds *
      std::max(1.0, static_cast<double>(needed) / static_cast<double>(spent.placements));
  timing.reason += fmt::format("; --time-budget {:g} should settle it",
                               std::ceil(*timing.budget_needed_s * 10) / 10);
}

}  // namespace kg
