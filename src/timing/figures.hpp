#pragma once

#include "model/problem.hpp"
#include "model/report.hpp"

// Every figure in a Timing that follows from its samples. `verify` runs the same code.
namespace kg {

// Original time / candidate time, for each pair.
std::vector<double> speedups(const std::vector<TimingSample>& samples);

// Sets a round's speed-up and interval, if its samples are pairs.
void compute_speedup(TimingRound& round, double alpha);

// Sets the verdict and each side's quartiles and rates, from `timing.round`.
void compute_figures(Timing& timing, const Problem& problem);

}  // namespace kg
