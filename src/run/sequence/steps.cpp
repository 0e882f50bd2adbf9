#include "run/sequence/steps.hpp"

#include "ops/decoder.hpp"

namespace kg {

Params Step::params() const {
  Params told{{"step", index}, {"stage", stage}, {"position", position}, {"count", count}};
  if (needs_logits) told["needs_logits"] = *needs_logits;
  return told;
}

std::vector<Step> steps_of(const Case& one, const KernelSpec& side) {
  const std::vector<Stage> stages = stages_of(one, side);
  std::vector<Step> steps;
  int64_t position = 0;
  for (size_t i = 0; i < stages.size(); ++i) {
    for (const int64_t end = position + stages[i].length; position < end;) {
      const int64_t count = std::min(stages[i].chunk, end - position);
      Step step{std::ssize(steps), i, stages[i].name, position, count, position + count == end};
      if (is_decoder(*one.problem.op)) step.needs_logits = i > 0 || step.ends_stage;
      steps.push_back(std::move(step));
      position += count;
    }
  }
  steps.back().is_last = true;
  return steps;
}

}  // namespace kg
