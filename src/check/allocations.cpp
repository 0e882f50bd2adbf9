// Python code allocates its own results, out of reach of the guards around a case's tensors.
#include <algorithm>

#include "check/check.hpp"
#include "check/diagnosis.hpp"
#include "check/runs.hpp"
#include "check/scenes.hpp"
#include "judge/bits.hpp"

namespace kg {
namespace {

// Watching a kernel may make it fail in other ways, which is not its fault. Nothing if it has
// failed at all.
std::optional<Recheck> guarded_run(const Examination& exam, uint8_t poison) {
  LaterRun run = later_run(*exam.sides.candidate, exam.oracle.declared(), Side::candidate,
                           {.poison = poison, .guards_allocations = true});
  std::erase_if(run.call.faults,
                [](const Observation& fault) { return fault.kind != FindingKind::out_of_bounds; });
  const RunInQuestion guarded(exam, *exam.sides.candidate, exam.oracle.declared(), declared_values);
  guarded.attach_to(run.call.faults);
  if (run.found.is_wrong()) guarded.attach_to(run.found.seen, &run.found.outputs);
  exam.evidence.add(run.call.faults);
  if (!run.call.is_clean()) return std::nullopt;
  if (run.found.outputs.empty()) run.found.outputs = clone_all(run.call.outputs);
  return std::move(run.found);
}

// Other faults, such as a hang, would only cost their time again.
bool may_come_from_allocations(const Observation& seen) {
  return seen.kind == FindingKind::crash || seen.kind == FindingKind::mismatch ||
         seen.kind == FindingKind::non_finite || seen.kind == FindingKind::nondeterministic;
}

}  // namespace

void check_allocations(const Examination& exam) {
  Executor& candidate = *exam.sides.candidate;
  Observations& seen = exam.evidence.seen;
  const bool was_settled = exam.is_settled();
  if (!candidate.can_guard_allocations() || candidate.steps().front().in_sequence() ||
      (was_settled && std::ranges::none_of(seen, may_come_from_allocations)))
    return;

  const std::optional<Recheck> first = guarded_run(exam, nan_poison);
  // A maximum may pass over a NaN.
  const std::optional<Recheck> second = first ? guarded_run(exam, finite_poison) : std::nullopt;
  if (!first || !second) return;
  candidate.keeps_guarding =
      first->seen.empty() && second->seen.empty() && !exam.definition.bitwise;
  if (all_same_bits(first->outputs, second->outputs)) return;

  if (auto unwritten = unwritten_elements(exam.oracle.declared().problem(), first->outputs,
                                          nan_poison, second->outputs, finite_poison)) {
    if (has_kind(seen, FindingKind::unwritten_output)) return;
    std::erase_if(seen,
                  [](const Observation& one) { return one.kind == FindingKind::nondeterministic; });
    exam.evidence.add({std::move(*unwritten)});
  } else if (!was_settled && (first->is_wrong() || second->is_wrong())) {
    Observations wrong = first->is_wrong() ? first->seen : second->seen;
    name_cause(wrong, FindingKind::unwritten_output,
               "wrong when the memory that it allocates is poisoned, so it reads some that it has "
               "not written");
    exam.evidence.add(std::move(wrong), "repeat");
  }
}

}  // namespace kg
