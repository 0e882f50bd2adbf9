#include "judge/memory.hpp"
#include "check/check.hpp"
#include "check/runs.hpp"

namespace kg {
namespace {

bool may_depend_on_order(const Usage& usage) {
  constexpr int64_t notable_bytes = memory_noise_bytes / 2;
  const bool is_notable = usage.record.peak_bytes > notable_bytes;
  if (usage.record.peak_is_warm == true) return is_notable;
  return usage.worker.is_reused && (is_notable || usage.inherited_bytes > notable_bytes);
}

}  // namespace

void measure_memory(const Examination& exam) {
  for (const Side side : {Side::candidate, Side::original}) {
    if (side == Side::original && !exam.evidence.original_runs) return;
    Executor& executor = exam.sides[side];
    if (!may_depend_on_order(executor.usage())) continue;
    executor.move_to({.seed = 1});
    // An original that is wrong has not made all of its own inputs.
    const bool is_ours = side == Side::candidate;
    const LaterRun run = later_run(executor, exam.oracle.declared(),
                                   exam.evidence.original_is_right ? side : Side::candidate,
                                   {.measures_peak = true}, is_ours);
    if (!is_ours) return;
    exam.evidence.add(run.call.faults, "repeat");
    if (run.found.is_wrong()) exam.evidence.add(run.found.seen, "repeat");
    if (exam.is_settled()) return;
  }
}

}  // namespace kg
