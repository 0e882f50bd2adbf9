// Decides how many calls make a sample, and when a kernel has reached its steady speed.
#pragma once

#include <span>

#include "timing/pairs.hpp"

namespace kg {

// How long the faster side's sample should last.
double sample_target_ms(const Problem& problem, bool threaded);

// Sets `timing.inner`, and goes on while the times still fall. Each side has made one call.
void find_inner(Pairs& pairs, Timing& timing, double target_ms, double most_seconds,
                int64_t most_queued_calls);

// Whether a fresh placement's last pairs are as quick as `timing` has them.
bool has_warmed_up(std::span<const Pair> series, const Timing& timing);
bool is_plainly_cold(const Pair& pair, const Timing& timing);
// How many of a fresh placement's pairs it took for both sides to reach their usual speed.
int64_t count_cold_pairs(std::span<const Pair> series);

}  // namespace kg
