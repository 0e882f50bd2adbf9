#pragma once

#include <functional>
#include <memory>

#include "model/evidence.hpp"
#include "model/metrics.hpp"
#include "model/op.hpp"

namespace kg {

// The truth for one set of inputs.
struct Reference {
  std::function<ExpectedByOutput(const RowsByOutput&)> rows;  // empty when there is none
  // Its error scales come from the values that are computed together, and not from a formula.
  bool guesses_scales = false;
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
class Judge {
 public:
  // With no reference, the original stands in for it. The problem must outlive the judge.
  Judge(const Problem& problem, Reference reference, uint64_t seed);
  Judge(Judge&&) noexcept;
  ~Judge();

  // `original` may be null, but not together with the reference.
  Judgement judge(const Tensors& candidate, const Tensors* original, Effort effort);

  // Before judge(): takes these rows of the output as its sample. None stands for all of them.
  void sample_rows(const std::string& output, std::vector<int64_t> rows);

  // For a probe, before judge(): a tolerance was chosen for the values that `declared` has judged.
  void carry_tolerances_from(const Judge& declared) { declared_ = &declared; }

  bool has_reference() const { return static_cast<bool>(reference_.rows); }
  // Whether the reference covers every element, so that the original adds nothing to a clean
  // result.
  bool sees_everything() const;

  // Warnings for outputs that zeros, or a constant, would also get right. Call after judge().
  Observations insensitivity(bool has_original) const;

 private:
  struct Output;
  void judge_output(Output& output, const Tensor& candidate, const Tensor* original,
                    const Reference& reference, Effort effort, Judgement& judgement) const;

  const Problem& problem_;
  Reference reference_;
  std::vector<Output> outputs_;
  const Judge* declared_ = nullptr;
  bool sampled_ = false;
};

}  // namespace kg
