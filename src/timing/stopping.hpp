// Holds the one rule for when timing stops. The interval may be looked at as often as we like, so
// this decides only how much time a case gets, and never how likely a false verdict is.
#pragma once

#include "model/report.hpp"

namespace kg {

struct TimeBudget {
  double seconds = 0;
  bool may_stretch = false;  // the user has not set it
};

struct Spent {
  int64_t placements = 0;
  double seconds = 0;
  double placing_s = 0;  // the part that went on starting, preparing and warming
};

// `timing` has its figures.
bool is_enough(const Timing& timing, bool unchanged, const TimeBudget& budget, const Spent& spent);

// Whether it, or a phase, is `slower` or `faster` by only a few percent.
bool is_narrow(const Timing& timing);

// Sets `reason` and `budget_needed_s`.
void explain_inconclusive(Timing& timing, const Spent& spent);

}  // namespace kg
