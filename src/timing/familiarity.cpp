#include "timing/familiarity.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace kg {
namespace {

// A call on new values takes more than `ratio` times one on familiar values, and `gap_ms` besides.
struct Gain {
  double ratio;
  double gap_ms;
};

constexpr int rounds = 8;
// Single calls differ by less than this by chance, once the least of several is taken.
constexpr Gain clear_gain{1.2, 0.02};
// A trained branch predictor can make a sort six times as fast, but holds too few branches to save
// much time. So it explains neither of these.
constexpr std::array remembering_gains{Gain{4, 0.25}, Gain{12, 0.02}};
constexpr double large_speedup = 1.5;

// One side's times for a call, or for one stage of a sequence.
struct StageTimes {
  Side side;
  size_t index = 0;
  double usual_ms = 0;
  std::optional<double> unseen_ms;
  std::optional<double> seen_ms;

  bool shows(Gain gain) const {
    return unseen_ms > gain.ratio * std::max(usual_ms, seen_ms.value_or(0)) + gain.gap_ms;
  }
};

std::vector<StageTimes> stages_timed(const Timing& timing) {
  std::vector<StageTimes> stages;
  const auto add = [&](size_t index, const auto& timed) {
    stages.push_back({Side::candidate, index, timed.candidate.median_ms});
    if (timed.original) stages.push_back({Side::original, index, timed.original->median_ms});
  };
  if (timing.phases.empty()) add(0, timing);
  // The last phase is the total.
  for (size_t i = 0; i + 1 < timing.phases.size(); ++i) add(i, timing.phases[i]);
  return stages;
}

Observation remembering(const StageTimes& stage, const Sides& sides) {
  return at_step(
      *std::ranges::find(sides.candidate->steps(), stage.index, &Step::stage_index),
      {FindingKind::stale_result,
       fmt::format("it keeps results from earlier calls: {:.3g} ms on new values, but {:.3g} ms on "
                   "values that it has seen",
                   stage.unseen_ms.value(), stage.seen_ms.value())});
}

}  // namespace

bool gains_from_familiar_values(const Examination& exam, Sampler& sampler, Random& random,
                                const Timing& timing) {
  std::vector<StageTimes> suspects = stages_timed(timing);
  const auto keep_least = [&](std::optional<double> StageTimes::*least, Trial& values, bool again) {
    for (const Side side : sampler.sides()) {
      if (std::ranges::count(suspects, side, &StageTimes::side) == 0) continue;
      const std::vector<double> ms = sampler.take_on(side, values, again).ms;
      for (StageTimes& stage : suspects) {
        if (stage.side == side)
          stage.*least = std::min((stage.*least).value_or(INFINITY), ms[stage.index]);
      }
    }
  };

  std::unique_ptr<Trial> values = exam.oracle.redrawn(random.next());
  if (!values) return false;
  for (int round = 0; round < rounds; ++round) {
    keep_least(&StageTimes::unseen_ms, *values, false);
    std::erase_if(suspects, [](const StageTimes& stage) { return !stage.shows(clear_gain); });
    if (suspects.empty()) return false;
    keep_least(&StageTimes::seen_ms, *values, true);
    // Drawing cools the caches, so the next call on new values must not follow it directly.
    values = exam.oracle.redrawn(random.next());
    // It may keep only the results for values that it has met often, as it has the declared ones.
    for (const bool again : {false, true})
      keep_least(&StageTimes::seen_ms, exam.oracle.declared(), again);
  }
  if (timing.round.speedup.value_or(INFINITY) <= large_speedup) return true;
  for (const StageTimes& stage : suspects) {
    if (stage.side == Side::candidate &&
        std::ranges::any_of(remembering_gains, [&](Gain gain) { return stage.shows(gain); }))
      throw TimedFault{remembering(stage, exam.sides)};
  }
  return true;
}

}  // namespace kg
