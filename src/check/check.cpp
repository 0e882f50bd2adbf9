#include "check/check.hpp"

#include "check/diagnosis.hpp"
#include "check/runs.hpp"
#include "check/scenes.hpp"

namespace kg {
namespace {

void add_for_original(Evidence& evidence, Observations seen) {
  for (Observation& one : seen) one.side = Side::original;
  evidence.add(std::move(seen));
}

// Any step may be the one that is refused.
Observations expect_refusal(const Examination& exam, Side side) {
  Executor& executor = exam.sides[side];
  CallResult call;
  for (const Step& step : executor.steps()) {
    call = executor.call(step, exam.oracle.declared().inputs(), {});
    if (!call.returned) break;
  }
  if (side == Side::candidate)
    exam.evidence.declared_scene =
        RunInQuestion(exam, executor, exam.oracle.declared(), declared_values).scene();
  if (call.returned) {
    call.faults.push_back({FindingKind::unexpected_success, "accepted a case that it must refuse"});
  } else if (call.is_refusal()) {
    exam.evidence.figures.record_of(side).refusal = call.faults.front().message;
    call.faults.erase(call.faults.begin());
  } else if (call.faults.front().circumstance == Circumstance::accident) {
    call.faults.front().message.insert(0, "a slip in its code is no refusal: ");
  }
  return call.faults;
}

// Gives the faults of its calls.
Observations run_original(const Examination& exam) {
  CallResult call = first_run(*exam.sides.original, exam.oracle.declared(), Side::original);
  exam.evidence.original_runs = exam.evidence.original_is_right = call.returned;
  add_for_original(exam.evidence,
                   call.returned ? call.faults : Observations{lost_original(call.faults.front())});
  return call.faults;
}

void check_declared(const Examination& exam) {
  Evidence& evidence = exam.evidence;
  Trial& trial = exam.oracle.declared();
  if (exam.digests_early) trial.start_digests();
  Observations theirs = exam.sides.original ? run_original(exam) : Observations();
  CallResult call = first_run(*exam.sides.candidate, trial, Side::candidate);
  const RunInQuestion run(exam, *exam.sides.candidate, trial, declared_values);
  evidence.declared_scene = run.scene();
  if (call.is_unsupported()) evidence.figures.candidate.refusal = unsupported_refusal;
  if (call.is_unsupported() && !evidence.original_runs) {
    const Observation& fault = call.faults.front();
    return evidence.add({{FindingKind::skipped, fault.message}}, "",
                        fault.where ? "the candidate, at " : "the candidate ");
  }
  mark_shared(call.faults, theirs);
  run.attach_to(call.faults);
  evidence.add(call.faults);
  if (call.returned && !trial.can_judge()) {
    return evidence.add(
        {{FindingKind::skipped, "there is neither a reference nor an original to compare with"}});
  }

  if (exam.digests_early) trial.start_digests();
  Judgement judgement = trial.judge();
  evidence.original_is_right &= !judgement.original_is_wrong;
  Observations ours = of_side(Side::candidate, judgement.seen);
  theirs = of_side(Side::original, std::move(judgement.seen));
  mark_shared(ours, theirs);
  // A sequence that goes wrong has no result, and its oracle has named the place.
  if (call.is_clean() && exam.sides.candidate->is_live() && exam.policy.is_settled(ours) &&
      trial.result(Side::candidate) != nullptr)
    diagnose(trial, *exam.sides.candidate, call, nullptr, ours);
  run.attach_to(ours);
  evidence.add(std::move(ours));
  evidence.add(std::move(theirs));
  evidence.add(std::move(judgement.remarks));
  evidence.add(exam.oracle.remarks());
  if (!exam.definition.bitwise) return;
  Observations differences = trial.bit_differences();
  run.attach_to(differences);
  evidence.add(std::move(differences));
}

}  // namespace

void check(const Examination& exam) {
  const Case& one = exam.definition;
  Evidence& evidence = exam.evidence;
  evidence.figures.candidate.params = one.candidate.params;
  if (exam.sides.original) {
    evidence.figures.original.emplace().params = one.original.value().params;
  } else if (one.original) {
    add_for_original(evidence, {{FindingKind::original_unavailable, exam.sides.absent}});
  } else if (one.bitwise && !one.expect_error) {
    add_for_original(evidence, {{FindingKind::original_unavailable,
                                 R"(the case names none, though it is "bitwise")"}});
  }

  if (one.expect_error) {
    if (exam.sides.original) add_for_original(evidence, expect_refusal(exam, Side::original));
    return evidence.add(expect_refusal(exam, Side::candidate));
  }
  check_declared(exam);
  if (!exam.sides.candidate->is_live()) return;
  if (!exam.is_settled()) check_repeats(exam);
  check_allocations(exam);
  if (!exam.is_settled() && one.probes) check_probes(exam);
}

}  // namespace kg
