#include "check/runs.hpp"

namespace kg {

CallResult first_run(Executor& executor, Trial& trial, Side side) {
  CallResult call;
  for (const Step& step : executor.steps()) {
    call = executor.call(step, trial.inputs_for(side, step), {});
    // An earlier step may have gone wrong first.
    if (!call.returned) return trial.settle(side) ? call : CallResult{.returned = true};
    if (!trial.take(side, step, call.outputs)) break;
  }
  return call;
}

LaterRun later_run(Executor& executor, Trial& trial, Side side, const CallSetting& setting,
                   bool checked) {
  LaterRun run{.stage_seconds = std::vector<double>(executor.steps().back().stage_index + 1)};
  for (const Step& step : executor.steps()) {
    run.call = executor.call(step, trial.inputs_for(side, step), setting);
    // A timed run with such a step is of no use, and each further one would take long.
    if (!run.call.is_clean() || (run.call.unheld && !setting.clock.empty())) break;
    run.stage_seconds[step.stage_index] += run.call.seconds;
    run.throttled = run.throttled || run.call.throttled;
    if (!checked) continue;
    if (Recheck now = trial.recheck(side, step, run.call.outputs); !now.seen.empty())
      run.found = std::move(now);
    if (run.found.is_wrong()) break;
  }
  return run;
}

}  // namespace kg
