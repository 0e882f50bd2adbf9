// Python code allocates its own results, out of reach of the guards around a case's tensors.
#include <algorithm>

#include "check/check.hpp"
#include "check/diagnosis.hpp"
#include "check/runs.hpp"
#include "judge/bits.hpp"

namespace kg {
namespace {

LaterRun guarded_run(const Examination& exam, uint8_t poison) {
  return later_run(*exam.sides.candidate, exam.oracle.declared(), Side::candidate,
                   {.poison = poison, .guards_allocations = true});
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

  LaterRun run = guarded_run(exam, nan_poison);
  // Watching it may make it fail in other ways, or take other paths, which is not its fault.
  std::erase_if(run.call.faults,
                [](const Observation& fault) { return fault.kind != FindingKind::out_of_bounds; });
  exam.evidence.add(run.call.faults);
  if (!run.call.is_clean()) return;
  candidate.keeps_guarding = run.found.seen.empty() && !exam.definition.bitwise;
  if (!run.found.is_wrong()) return;

  const LaterRun other = guarded_run(exam, finite_poison);
  if (!other.call.is_clean()) return;
  const Tensors& outputs = other.found.seen.empty() ? other.call.outputs : other.found.outputs;
  if (auto unwritten = unwritten_elements(exam.oracle.declared().problem(), outputs, finite_poison,
                                          run.found.outputs, nan_poison)) {
    std::erase_if(seen,
                  [](const Observation& one) { return one.kind == FindingKind::nondeterministic; });
    exam.evidence.add({std::move(*unwritten)});
  } else if (!was_settled) {
    name_cause(run.found.seen, FindingKind::unwritten_output,
               "wrong when the memory that it allocates holds NaN, so it reads some that it has "
               "not written");
    exam.evidence.add(std::move(run.found.seen), "repeat");
  }
}

}  // namespace kg
