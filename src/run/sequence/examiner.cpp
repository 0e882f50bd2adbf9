#include "run/sequence/examiner.hpp"

namespace kg {
namespace {

Replay replay(Player& player, Examiner& examiner, const StepSetting& setting, bool checked) {
  Replay run{std::vector<double>(player.steps().back().stage_index + 1)};
  player.rewind(examiner.inputs_for(player.steps().front()));
  for (const Step& step : player.steps()) {
    const Reply reply = player.play(step, examiner.inputs_for(step), setting);
    run.stage_seconds[step.stage_index] += reply.seconds;
    run.throttled = run.throttled || reply.throttled;
    if (checked && !examiner.recheck(step, player.outputs())) run.same = false;
  }
  return run;
}

}  // namespace

void examine_run(Player& player, Examiner& examiner,
                 const std::function<void(const Step&)>& on_outputs) {
  player.rewind(examiner.inputs_for(player.steps().front()));
  for (const Step& step : player.steps()) {
    try {
      player.play(step, examiner.inputs_for(step), {});
    } catch (const Diverged&) {
      examiner.settle();  // an earlier step may have gone wrong first
      throw;
    }
    on_outputs(step);
    examiner.examine(step, player.outputs());
  }
}

Replay checked_run(Player& player, Examiner& examiner, const StepSetting& setting) {
  return replay(player, examiner, setting, true);
}

Replay unchecked_run(Player& player, Examiner& examiner, const StepSetting& setting) {
  return replay(player, examiner, setting, false);
}

Finding varying_result(const Case& one) {
  return {.kind = one.bitwise && !one.deterministic ? FindingKind::not_bitwise
                                                    : FindingKind::nondeterministic,
          .severity = one.deterministic || one.bitwise ? Severity::failure : Severity::warning,
          .message = "a later run is within budget but not the same as the first"};
}

}  // namespace kg
