// Computes every figure in a Timing that follows from its samples. `verify` runs the same code.
#pragma once

#include "model/problem.hpp"
#include "model/report.hpp"

namespace kg {

// For each placement, the original's median time / the candidate's. A released report names no
// placements, and each of its pairs counts as one.
std::vector<double> placement_speedups(const std::vector<TimingSample>& samples);

// Sets a round's speed-up and interval, if its samples are pairs.
void compute_speedup(TimingRound& round, double alpha);

// Sets the verdicts and each side's quartiles and rates, from `timing.round` and the phases'.
// Code that is `unchanged` is the same, whatever its times.
void compute_figures(Timing& timing, const Problem& problem, bool unchanged);

// Whether its phases are the forward and the backward pass.
bool times_passes(const Timing& timing);
void leave_out_passes(Timing& timing, std::string reason);

}  // namespace kg
