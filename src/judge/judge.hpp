// Compares the outputs of both sides with the truth for one set of inputs, and chooses which rows
// are worth the reference's cost.
#pragma once

#include <functional>
#include <memory>

#include "judge/coverage.hpp"
#include "model/evidence.hpp"
#include "model/metrics.hpp"
#include "model/op.hpp"

namespace kg {

// The truth for one set of inputs.
struct Reference {
  std::function<ExpectedByOutput(const RowsByOutput&)> rows;  // empty when there is none
  // Its error scales come from the values that are computed together, and not from a formula.
  bool guesses_scales = false;
  bool is_measured = false;  // its budgets are measured, and not derived
  // Measures them more fully, and says whether it could. Each round can only widen them by much, so
  // what passes early needs no more. `briefly` asks only for enough to describe a gross fault.
  std::function<bool(bool briefly)> refine;

  bool is_kernel() const { return guesses_scales || is_measured; }
};

struct Judgement {
  std::map<std::string, OutputMetrics> metrics;
  Observations seen;     // on either side
  Observations remarks;  // on the case, and not on a kernel
  bool original_is_wrong = false;
};

// How much reference to spend on rows that neither the sample nor a right original vouches for.
enum class Effort : uint8_t { none, quick, thorough };

// Judges outputs computed from one set of inputs. It is a pure function of tensors and the seed.
// The problem is the logical one, and the outputs are from judged_values().
class Judge {
 public:
  // With no reference, the original stands in for it. The problem must outlive the judge.
  Judge(const Problem& problem, Reference reference, uint64_t seed);
  Judge(Judge&&) noexcept;
  ~Judge();

  // `original` may be null, but not together with the reference.
  Judgement judge(const Tensors& candidate, const Tensors* original, Effort effort);

  // Before judge(): every row gets the reference if that takes about this share of a second, and
  // otherwise the unusual ones do. An original cannot vouch for a fault that it shares.
  void check_every_row(double seconds) { every_row_seconds_ = seconds; }
  // Before judge(): gives a careful kernel's outputs, which show how precise one can be where no
  // right original does. They are empty if it cannot be run.
  void set_witness(std::function<const Tensors&()> witness) { witness_ = std::move(witness); }
  // Before judge(): takes these rows of the output as its sample. None stands for all of them.
  void sample_rows(const std::string& output, std::vector<int64_t> rows);

  // For a probe, before judge(). With `carries_tolerances`, its values are unlike those that a
  // tolerance was chosen for.
  void follow(const Judge& declared, bool carries_tolerances) {
    declared_ = &declared;
    carries_tolerances_ = carries_tolerances;
  }

  // The truth for each output's sample. It is computed once, here or by judge().
  std::vector<const Truth*> samples();

  bool has_reference() const { return static_cast<bool>(reference_.rows); }
  // Whether the reference covers every element, so that the original adds nothing to a clean
  // result.
  bool sees_everything() const;

  // As in truth_tensors(), for every row if that takes a few seconds, and otherwise for the sample
  // and the candidate's worst.
  Tensors truth_and_budgets(const Tensors* original) const;

  // After judge(): adds the sample of each output.
  void add_coverage(const Tensors& candidate, std::map<std::string, Coverage>& by_output) const;
  // Warnings for outputs that zeros, or a constant, would also get right. Call after judge().
  Observations insensitivity(bool has_original) const;

 private:
  struct Output;
  struct Assessments;
  void take_samples(const Reference& reference);
  void name_right_outputs(Observations& seen) const;
  void judge_output(Output& output, const Tensors& candidates, const Tensors* originals,
                    const Reference& reference, Effort effort, Judgement& judgement) const;

  void check_further_rows(Output& output, const Tensor& candidate, const Reference& reference,
                          Effort effort, Assessments& sides) const;
  std::optional<Assessment> assess_witness(const Output& output, const Assessment& ours) const;
  Observations faults_of(const Output& output, const Assessments& sides) const;

  const Problem& problem_;
  Reference reference_;
  std::vector<Output> outputs_;
  const Judge* declared_ = nullptr;
  bool carries_tolerances_ = false;
  std::function<const Tensors&()> witness_;
  double every_row_seconds_ = 0;
  bool sampled_ = false;
};

}  // namespace kg
