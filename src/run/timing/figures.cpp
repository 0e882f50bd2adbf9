#include "run/timing/figures.hpp"

#include "ops/gradients.hpp"
#include "ops/op.hpp"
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
  std::vector<double> candidate_ms;
  std::vector<double> original_ms;
  for (const TimingSample& sample : timing.round.samples) {
    candidate_ms.push_back(sample.candidate_ms);
    if (sample.original_ms) original_ms.push_back(*sample.original_ms);
  }
  compute_side(timing.candidate, candidate_ms, problem);
  if (!timing.original) return;
  compute_side(*timing.original, original_ms, problem);
  compute_speedup(timing.round, timing.alpha);
  const std::optional<Interval>& interval = timing.round.speedup_interval;
  timing.verdict =
      interval ? timing_verdict(*interval, timing.max_slowdown) : TimingVerdict::inconclusive;
}

}  // namespace kg
