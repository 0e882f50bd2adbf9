// A run is all of one side's steps on one set of values. It ends at the first that goes wrong.
#pragma once

#include "exec/executor.hpp"
#include "oracle/trial.hpp"

namespace kg {

// Gives the last call's result. It has returned if the run ended because its values were wrong.
CallResult first_run(Executor& executor, Trial& trial, Side side);

struct LaterRun {
  CallResult call;  // the last
  Recheck found;
  std::vector<double> stage_seconds;
  bool throttled = false;
};

// On the values that `side` had in its first run, and held against that run if `checked`.
LaterRun later_run(Executor& executor, Trial& trial, Side side, const CallSetting& setting,
                   bool checked = true);

}  // namespace kg
