#pragma once

#include "judge/judge.hpp"
#include "model/case.hpp"
#include "oracle/reference_calls.hpp"
#include "run/side.hpp"

namespace kg {

// What every step of one case needs.
struct CaseContext {
  Kernels& kernels;
  const Case& definition;
  std::string device;
};

// One set of inputs, with its judge and what each side made of it.
class Trial {
 public:
  Trial(const CaseContext& context, Problem problem, Tensors inputs);
  Trial(const Trial&) = delete;  // its judge refers to its problem

  const Problem& problem() const { return problem_; }
  const Tensors& inputs() const { return inputs_; }

  // Calls a side on these inputs. The outputs come canonicalized, if the case asks for that.
  CallResult call(Side& side, Surroundings surroundings = {}) const;
  // Adds a fault to the result if `canonicalize` cannot make sense of its outputs.
  void canonicalize(CallResult& result) const;

  // Whether there is anything to hold outputs against.
  bool can_judge() const { return has_reference_ || original; }
  bool needs_original() const { return !judge_->sees_everything(); }
  // Judges these as the candidate's outputs.
  Judgement judge(const Tensors& outputs, Effort effort);
  // The candidate's findings on a further call, given that its first one has passed.
  std::vector<Finding> judge_repeat(const Tensors& outputs);
  std::vector<Finding> insensitivity() const { return judge_->insensitivity(original.has_value()); }
  // See Judge::carry_tolerances_from.
  void probe_of(const Trial& declared) { judge_->carry_tolerances_from(declared.judge_.value()); }
  // From now on the original stands in for the reference.
  void drop_reference();
  // What a reference kernel has given so far; kept only under --save.
  const std::vector<ReferenceCall>& reference_calls() const { return reference_calls_; }

  // Copies, kept from each side's first call.
  std::optional<Tensors> candidate;
  std::optional<Tensors> original;

 private:
  const CaseContext& context_;
  Problem problem_;
  Tensors inputs_;
  bool has_reference_;
  std::vector<ReferenceCall> reference_calls_;
  std::optional<Judge> judge_;
};

std::vector<Finding> findings_on(const std::string& kernel, std::vector<Finding> findings);

}  // namespace kg
