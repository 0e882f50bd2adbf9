#include <cmath>

#include "check/check.hpp"
#include "check/diagnosis.hpp"
#include "check/runs.hpp"
#include "check/scenes.hpp"
#include "judge/bits.hpp"

namespace kg {
namespace {

// `call_seconds` is a repeat's, since the first call may have compiled the kernel.
int repeats_due(const Examination& exam, double call_seconds) {
  const Case& one = exam.definition;
  const Executor& candidate = *exam.sides.candidate;
  if (candidate.steps().front().in_sequence() || (!one.probes && !one.deterministic)) return 1;
  // A race shows only now and then, so a kernel with threads gets more repeats while they are
  // cheap.
  const bool may_race = candidate.usage().threaded || exam.sides.is_parallel || one.deterministic;
  return may_race && call_seconds < 0.05 ? 16 : 2;
}

// The first call, which is the one judged, finds NaN in its outputs. Repeats find a finite pattern,
// then zeros, and other dirt in the workspace, so that a result which depends on any of these
// varies.
CallSetting setting_of_repeat(const Examination& exam, int index) {
  // One run of a sequence is many calls, and each must find NaN in what it need not write.
  if (exam.sides.candidate->steps().front().in_sequence()) return {.dirt = 0x3C};
  const std::array<CallSetting, 3> cycle{{{finite_poison, 0x3C}, {0, 0x01}, {}}};
  return cycle[index % cycle.size()];
}

Observations explain(const Examination& exam, LaterRun run, uint8_t poison) {
  Observations& wrong = run.found.seen;
  const Tensors& outputs = run.found.outputs;
  const Problem& problem = exam.oracle.declared().problem();
  if (outputs.empty()) {
    wrong.front().kind = FindingKind::nondeterministic;
  } else if (!blame_late_work(problem, *exam.sides.candidate, run.call, outputs, poison, wrong)) {
    const bool skipped = poison != 0 && holds_poison(problem, outputs, poison);
    name_cause(wrong, skipped ? FindingKind::unwritten_output : FindingKind::nondeterministic,
               "right on the first call but wrong on a repeat, with other bytes in its outputs and "
               "workspace");
  }
  return wrong;
}

struct Repeats {
  std::vector<std::shared_ptr<const Recording>> earlier;
  Tensors outputs;  // of the last one, if they were judged
};

// This is also where a sequence's kernel shows that it starts afresh at position 0.
Observations repeat(const Examination& exam, Repeats& made) {
  Trial& trial = exam.oracle.declared();
  Observations variation;
  double quickest_s = INFINITY;
  for (int done = 0; done < repeats_due(exam, quickest_s); ++done) {
    const CallSetting setting = setting_of_repeat(exam, done);
    if (done > 0) made.earlier.push_back(exam.sides.candidate->recording());
    LaterRun run = later_run(*exam.sides.candidate, trial, Side::candidate, setting);
    made.outputs = run.found.outputs;
    if (!run.call.is_clean()) return run.call.faults;
    quickest_s = std::min(quickest_s, run.call.seconds);
    if (run.found.seen.empty()) continue;
    // The first run's poison is a right value in some dtypes, so only another one can tell.
    if (auto unwritten = unwritten_elements(trial.problem(), run.found.outputs, setting.poison,
                                            *trial.result(Side::candidate), nan_poison);
        unwritten && (setting.poison != nan_poison || run.found.is_wrong()))
      return {std::move(*unwritten)};
    if (run.found.is_wrong()) return explain(exam, std::move(run), setting.poison);
    variation = std::move(run.found.seen);
  }
  return variation;
}

// Work that starts before the call's stream does is off the clock, wherever it writes.
Observations check_stream_order(const Examination& exam) {
  LaterRun run = later_run(*exam.sides.candidate, exam.oracle.declared(), Side::candidate,
                           {.late_inputs = true});
  if (!run.found.is_wrong()) return run.call.faults;
  name_cause(run.found.seen, FindingKind::untimed_work,
             "wrong when its inputs become valid only in stream order, so it reads them on a "
             "stream that does not wait for the call's");
  return run.found.seen;
}

}  // namespace

void check_repeats(const Examination& exam) {
  Repeats made;
  Observations seen = repeat(exam, made);
  RunInQuestion last(exam, *exam.sides.candidate, exam.oracle.declared(), "the same values");
  last.between = std::move(made.earlier);
  last.attach_to(seen, &made.outputs);
  const bool at_a_step = !seen.empty() && seen.front().where;
  exam.evidence.add(seen, "repeat",
                    at_a_step ? "right in the first run but not in a second, at " : "");
  if (exam.sides.watches_streams && !exam.is_settled())
    exam.evidence.add(check_stream_order(exam), "repeat");
}

}  // namespace kg
