#include "judge/memory.hpp"
#include "check/check.hpp"
#include "check/diagnosis.hpp"
#include "check/runs.hpp"

namespace kg {
namespace {

// A larger peak depends on what the allocator has kept from earlier cases, so it gets a run of its
// own, with each large block on its own pages.
bool is_notable(const SideRecord& record) {
  return record.peak_bytes > notable_memory_bytes || record.inherited_bytes;
}

// Another run would then cost much, and could change little.
bool is_slight_beside_tensors(const SideRecord& record, const Problem& problem) {
  int64_t tensor_bytes = 0;
  for (const TensorSpec& spec : problem.tensors)
    tensor_bytes += spec.layout.without_broadcast().bytes();
  return record.peak_is_warm != true &&
         record.peak_bytes.value_or(0) + record.inherited_bytes.value_or(0) < tensor_bytes / 8;
}

}  // namespace

void measure_memory(const Examination& exam, bool is_judged) {
  for (const Side side : {Side::candidate, Side::original}) {
    if (side == Side::original && !exam.evidence.original_runs) return;
    Executor& executor = exam.sides[side];
    const SideRecord& record = executor.usage().record;
    if (!is_notable(record) ||
        (!is_judged && is_slight_beside_tensors(record, exam.definition.problem)))
      continue;
    executor.move_to({.seed = 1, .measures_memory = true});
    // An original that is wrong has not made all of its own inputs.
    const bool is_ours = side == Side::candidate;
    LaterRun run = later_run(executor, exam.oracle.declared(),
                             exam.evidence.original_is_right ? side : Side::candidate,
                             {.measures_peak = true}, is_ours);
    if (!is_ours) {
      exam.evidence.original_runs = run.call.returned;
      if (!run.call.returned) exam.evidence.add({lost_original(run.call.faults.front())});
      return;
    }
    exam.evidence.add(run.call.faults, "repeat");
    if (run.found.is_wrong()) {
      blame_earlier_result(exam.evidence, run.found.outputs, run.found.seen);
      exam.evidence.add(run.found.seen, "repeat");
    }
    if (exam.is_settled()) return;
  }
}

}  // namespace kg
