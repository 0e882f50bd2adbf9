#include "run/trial.hpp"

#include "ops/registry.hpp"
#include "run/assistants.hpp"

namespace kg {

Trial::Trial(const CaseContext& context, Problem problem, Tensors inputs)
    : context_(context),
      problem_(std::move(problem)),
      inputs_(std::move(inputs)),
      has_reference_(!is_custom(*problem_.op) || context.definition.reference) {
  Reference reference;
  if (!is_custom(*problem_.op)) {
    reference = op_reference(problem_, inputs_);
  } else if (has_reference_) {
    const auto kernel =
        reference_kernel(context.kernels, context.definition, context.device, inputs_);
    reference = reference_from(context.definition.problem, [this, kernel](const Cut& cut) {
      Tensors results = kernel(cut);
      if (!context_.kernels.options().save.empty()) reference_calls_.push_back({cut, results});
      return results;
    });
  }
  judge_.emplace(problem_, std::move(reference), context.definition.seed);
}

CallResult Trial::call(Side& side, Surroundings surroundings) const {
  CallResult result = side.call(inputs_, surroundings);
  canonicalize(result);
  return result;
}

void Trial::canonicalize(CallResult& result) const {
  if (!result.returned || !context_.definition.canonicalize) return;
  try {
    result.outputs = canonicalized(context_.kernels, context_.definition, context_.device, inputs_,
                                   result.outputs);
  } catch (const AssistantFailed& failure) {
    result.returned = false;
    result.faults.push_back({.kind = FindingKind::mismatch,
                             .message = std::string("on its outputs, ") + failure.what()});
  }
}

Judgement Trial::judge(const Tensors& outputs, Effort effort) {
  return judge_->judge(outputs, original ? &*original : nullptr, effort);
}

std::vector<Finding> Trial::judge_repeat(const Tensors& outputs) {
  const Tensors& witness = original ? *original : candidate.value();
  std::vector<Finding> findings =
      findings_on("candidate", judge_->judge(outputs, &witness, Effort::quick).findings);
  // Without a real original, the first call is no measure of how precise a repeat must be.
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.severity == Severity::warning ||
           (!original && finding.kind == FindingKind::precision_loss);
  });
  return findings;
}

void Trial::drop_reference() {
  has_reference_ = false;
  reference_calls_.clear();
  judge_.emplace(problem_, nullptr, context_.definition.seed);
}

std::vector<Finding> findings_on(const std::string& kernel, std::vector<Finding> findings) {
  std::erase_if(findings, [&](const Finding& finding) { return finding.kernel != kernel; });
  return findings;
}

}  // namespace kg
