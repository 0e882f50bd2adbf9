// Gathers the functions from which a trial gets its truth, its budgets and its witness, so that
// live kernels and a saved case look alike to it.
#pragma once

#include "exec/sides.hpp"
#include "ops/gradients.hpp"
#include "oracle/budgets.hpp"
#include "oracle/reference_kernel.hpp"

namespace kg {

// What is asked of a `custom` case's reference.
struct Question {
  Step step;
  Tensors inputs;
  Cut cut;
  std::string role = "reference";  // under which --save keeps the answer
  bool is_probe = false;
};

// The budgets after a round of measuring, from 1 on. They are empty if they cannot be measured.
using Measurer = std::function<BudgetsByOutput(int round)>;

// Among a reference's results, this key says that a smaller shape has met measured budgets.
constexpr const char* coarse_key = "kernelgate.coarse";

// What others than the two sides give at a step. Each may be empty, and may throw HelperFailed.
struct TruthSources {
  // Each output, and NAME_scale for some. In any other role, it gives nothing if it fails.
  std::function<Tensors(const Question&)> reference;
  std::function<Measurer(const Question&, const Tensors& truth)> measurer;
  // A kernel that is taken to be right. In a sequence that is the original, started from the
  // candidate's state. Otherwise it is the op's simple kernel, or the reference in working
  // precision, and gives nothing if it cannot run.
  std::function<Tensors(const Problem&, const Step&, const Tensors& inputs)> witness;
  std::function<BoundReference(const Problem&, const Tensors& inputs)> formula = reference_of;
  std::function<const Hints&()> hints;
  std::function<bool(const std::string& output)> has_jumps;

  // These fill up as the sources are used.
  std::shared_ptr<OracleRecord> record = std::make_shared<OracleRecord>();
  std::shared_ptr<Observations> remarks = std::make_shared<Observations>();
};

struct SourceOptions {
  std::string why_not_lifted;  // the original, if it has been tried as the reference
  bool is_coarse = false;      // budgets are to be measured only if guessed ones do not suffice
};

// From kernels, or from what --save kept of them. The arguments must outlive the result.
TruthSources live_sources(const CaseContext& context, const Sides& sides,
                          const SourceOptions& options);
// Budgets that another version of the method has measured are of no use.
TruthSources saved_sources(const Case& one, SavedCase& saved, bool with_budgets);

// Whether a PyTorch original can serve as the reference that the case lacks.
bool may_lift_original(const CaseContext& context);

std::string budget_role(int round);

}  // namespace kg
