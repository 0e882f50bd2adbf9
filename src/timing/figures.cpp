#include "timing/figures.hpp"

#include <algorithm>
#include <cmath>

#include "model/op.hpp"
#include "ops/gradients.hpp"
#include "stats/quantile.hpp"

namespace kg {
namespace {

// The least traffic that a call can cause: each stored element read or written once.
double bytes_moved(const Problem& problem) {
  double bytes = 0;
  for (const TensorSpec& spec : problem.tensors) {
    bytes += (spec.role == Role::inout ? 2.0 : 1.0) *
             static_cast<double>(spec.layout.without_broadcast().bytes());
  }
  return bytes;
}

void compute_side(SideTiming& side, const std::vector<double>& times_ms, const Problem& problem) {
  side.median_ms = median(times_ms);
  side.q1_ms = quantile(times_ms, 0.25);
  side.q3_ms = quantile(times_ms, 0.75);
  const double flops = flops_of(problem);
  side.gflops = flops > 0 ? std::optional(flops / side.median_ms / 1e6) : std::nullopt;
  side.gbytes_per_second = bytes_moved(problem) / side.median_ms / 1e6;
}

PhaseSide phase_side(const std::vector<double>& times_ms, std::optional<int64_t> tokens) {
  PhaseSide side{median(times_ms), quantile(times_ms, 0.25), quantile(times_ms, 0.75)};
  if (tokens) side.tokens_per_second = 1e3 * static_cast<double>(*tokens) / side.median_ms;
  return side;
}

// Noise only ever adds time, so of two middle values the lower is the truer.
double lower_median(std::vector<double>& times_ms) {
  const auto middle = times_ms.begin() + (std::ssize(times_ms) - 1) / 2;
  std::ranges::nth_element(times_ms, middle);
  return *middle;
}

// The candidate's, and the original's.
std::pair<std::vector<double>, std::vector<double>> times_of(const TimingRound& round) {
  std::pair<std::vector<double>, std::vector<double>> times;
  for (const TimingSample& sample : round.samples) {
    times.first.push_back(sample.candidate_ms);
    if (sample.original_ms) times.second.push_back(*sample.original_ms);
  }
  return times;
}

TimingVerdict verdict_of(const TimingRound& round, double max_slowdown, bool unchanged) {
  if (unchanged) return TimingVerdict::same;
  return round.speedup_interval ? timing_verdict(*round.speedup_interval, max_slowdown)
                                : TimingVerdict::inconclusive;
}

// The backward pass is what is left when a forward call is taken away. That call may run a little
// differently by itself, and where the sides' forward passes differ this does not cancel.
void allow_for_subtraction(PhaseTiming& backward, const PhaseTiming& forward) {
  constexpr double forward_error = 0.02;
  const double gap_ms = std::abs(forward.candidate.median_ms - forward.original.value().median_ms);
  const double left_ms =
      std::max(backward.candidate.median_ms, backward.original.value().median_ms);
  const double leeway = 1 + forward_error * gap_ms / left_ms;
  Interval& interval = backward.round.speedup_interval.value();
  interval = {interval.low / leeway, interval.high * leeway};
}

void compute_phase(PhaseTiming& phase, const Timing& timing) {
  const auto [candidate_ms, original_ms] = times_of(phase.round);
  phase.candidate = phase_side(candidate_ms, phase.tokens);
  if (!timing.original) return;
  phase.original = phase_side(original_ms, phase.tokens);
  compute_speedup(phase.round, timing.alpha);
  for (TimingRound& earlier : phase.earlier_rounds) compute_speedup(earlier, timing.alpha);
}

PhaseTiming* find_phase(Timing& timing, std::string_view name) {
  const auto found = std::ranges::find(timing.phases, name, &PhaseTiming::name);
  return found != timing.phases.end() ? &*found : nullptr;
}

}  // namespace

std::vector<double> placement_speedups(const std::vector<TimingSample>& samples) {
  std::vector<double> speedups;
  std::map<int64_t, std::pair<std::vector<double>, std::vector<double>>> placements;
  for (const TimingSample& sample : samples) {
    if (sample.original_ms && sample.placement) {
      auto& [original_ms, candidate_ms] = placements[*sample.placement];
      original_ms.push_back(*sample.original_ms);
      candidate_ms.push_back(sample.candidate_ms);
    } else if (sample.original_ms) {
      speedups.push_back(*sample.original_ms / sample.candidate_ms);
    }
  }
  for (auto& [placement, times] : placements)
    speedups.push_back(lower_median(times.first) / lower_median(times.second));
  return speedups;
}

void compute_speedup(TimingRound& round, double alpha) {
  const std::vector<double> ratios = placement_speedups(round.samples);
  if (ratios.empty()) return;
  round.speedup = median(ratios);
  round.speedup_interval = round.samples.front().placement ? ratio_interval(ratios, alpha)
                                                           : median_interval(ratios, alpha);
}

void compute_figures(Timing& timing, const Problem& problem, bool unchanged) {
  for (PhaseTiming& phase : timing.phases) compute_phase(phase, timing);
  const auto [candidate_ms, original_ms] = times_of(timing.round);
  compute_side(timing.candidate, candidate_ms, problem);
  if (!timing.original) return;
  compute_side(*timing.original, original_ms, problem);
  compute_speedup(timing.round, timing.alpha);
  timing.verdict = verdict_of(timing.round, timing.max_slowdown, unchanged);
  const PhaseTiming* forward = find_phase(timing, forward_phase);
  PhaseTiming* backward = find_phase(timing, backward_phase);
  if (times_passes(timing) && forward != nullptr && backward != nullptr)
    allow_for_subtraction(*backward, *forward);
  for (PhaseTiming& phase : timing.phases) {
    phase.verdict = verdict_of(phase.round, timing.tolerated(phase), unchanged);
    // A gain in one phase does not excuse a loss in another.
    if (phase.verdict == TimingVerdict::slower) timing.verdict = TimingVerdict::slower;
  }
}

bool times_passes(const Timing& timing) {
  return !timing.phases.empty() && !timing.phases.front().tokens;
}

void leave_out_passes(Timing& timing, std::string reason) {
  timing.phases.clear();
  timing.passes_not_timed = std::move(reason);
}

}  // namespace kg
