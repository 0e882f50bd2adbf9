#include "timing/figures.hpp"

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

PhaseSide phase_side(const std::vector<double>& times_ms, int64_t tokens) {
  const double middle = median(times_ms);
  return {middle, quantile(times_ms, 0.25), quantile(times_ms, 0.75),
          1e3 * static_cast<double>(tokens) / middle};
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

TimingVerdict verdict_of(const TimingRound& round, double max_slowdown) {
  return round.speedup_interval ? timing_verdict(*round.speedup_interval, max_slowdown)
                                : TimingVerdict::inconclusive;
}

void compute_phase(PhaseTiming& phase, const Timing& timing) {
  const auto [candidate_ms, original_ms] = times_of(phase.round);
  phase.candidate = phase_side(candidate_ms, phase.tokens);
  if (!timing.original) return;
  phase.original = phase_side(original_ms, phase.tokens);
  compute_speedup(phase.round, timing.alpha);
  for (TimingRound& earlier : phase.earlier_rounds) compute_speedup(earlier, timing.alpha);
  phase.verdict = verdict_of(phase.round, timing.max_slowdown);
}

}  // namespace

std::vector<double> speedups(const std::vector<TimingSample>& samples) {
  std::vector<double> ratios;
  for (const TimingSample& sample : samples) {
    if (sample.original_ms) ratios.push_back(*sample.original_ms / sample.candidate_ms);
  }
  return ratios;
}

void compute_speedup(TimingRound& round, double alpha) {
  const std::vector<double> ratios = speedups(round.samples);
  if (ratios.empty()) return;
  round.speedup = median(ratios);
  round.speedup_interval = median_interval(ratios, alpha);
}

void compute_figures(Timing& timing, const Problem& problem) {
  for (PhaseTiming& phase : timing.phases) compute_phase(phase, timing);
  const auto [candidate_ms, original_ms] = times_of(timing.round);
  compute_side(timing.candidate, candidate_ms, problem);
  if (!timing.original) return;
  compute_side(*timing.original, original_ms, problem);
  compute_speedup(timing.round, timing.alpha);
  timing.verdict = verdict_of(timing.round, timing.max_slowdown);
  // A gain in one phase does not excuse a loss in another.
  for (const PhaseTiming& phase : timing.phases) {
    if (phase.verdict == TimingVerdict::slower) timing.verdict = TimingVerdict::slower;
  }
}

}  // namespace kg
