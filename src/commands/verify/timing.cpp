#include <algorithm>
#include <cmath>

#include "commands/verify/steps.hpp"
#include "timing/figures.hpp"

namespace kg {
namespace {

bool is_time(double ms) { return std::isfinite(ms) && ms > 0; }

bool is_sound(const TimingRound& round, bool paired) {
  const auto fits = [&](const TimingSample& sample) {
    return is_time(sample.candidate_ms) && sample.original_ms.has_value() == paired &&
           is_time(sample.original_ms.value_or(1));
  };
  return !round.samples.empty() && std::ranges::all_of(round.samples, fits);
}

// Of a case or a phase. A candidate that is timed alone has none of these.
void forget_figures(auto& timed) {
  timed.verdict.reset();
  timed.round = {std::move(timed.round.samples)};
  for (TimingRound& round : timed.earlier_rounds) round = {std::move(round.samples)};
}

}  // namespace

void recompute_timing(const Case& one, bool unchanged, Timing& timing, Disagreements& found) {
  const auto sound = [&](const TimingRound& round) {
    return is_sound(round, timing.original.has_value());
  };
  const auto all_sound = [&](const auto& timed) {
    return sound(timed.round) && std::ranges::all_of(timed.earlier_rounds, sound);
  };
  if (!all_sound(timing) || !std::ranges::all_of(timing.phases, all_sound)) {
    found.push_back(
        {"timing.samples", "expected at least one, each with a time above 0 for every timed side"});
    return;
  }
  if (!(timing.alpha > 0 && timing.alpha < 1)) {
    found.push_back({"timing.alpha", "expected a chance between 0 and 1"});
    return;
  }
  forget_figures(timing);
  for (PhaseTiming& phase : timing.phases) forget_figures(phase);
  compute_figures(timing, one.problem, unchanged);
  for (TimingRound& round : timing.earlier_rounds) compute_speedup(round, timing.alpha);
}

}  // namespace kg
