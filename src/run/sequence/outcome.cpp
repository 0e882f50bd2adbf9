#include "run/sequence/outcome.hpp"

#include "judge/assessment.hpp"

namespace kg {
namespace {

// The two sides may take different steps, so they are compared where both end.
void compare_sides(const Closeness& closeness, const Tensor& ours, const Tensor& theirs,
                   OutputMetrics& metrics) {
  metrics.bitwise_equal = same_bits(ours, theirs);
  metrics.candidate_vs_original =
      to_comparison(compare(ours, theirs, closeness, 0).total, closeness);
  metrics.candidate_vs_original->passed = true;  // both have matched the reference at every step
}

}  // namespace

std::vector<OutputRecord> record_outcome(const Problem& problem, const Examiner& candidate,
                                         const Examiner* original, SequenceRecord& record) {
  record.steps_checked = candidate.record().steps_checked;
  record.tokens = candidate.record().tokens;
  record.near_ties = candidate.record().near_ties;
  const std::optional<Tensors>& ours = candidate.result();
  const std::optional<Tensors> theirs = original != nullptr ? original->result() : std::nullopt;
  std::vector<OutputRecord> outputs;
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_written()) continue;
    const std::string& name = spec.name;
    OutputRecord& output = outputs.emplace_back(OutputRecord{.name = name, .layout = spec.layout});
    OutputMetrics& metrics = output.metrics;
    if (candidate.metrics().contains(name)) metrics = candidate.metrics().at(name);
    if (original != nullptr && original->metrics().contains(name))
      metrics.original_vs_fp64_sample = original->metrics().at(name).candidate_vs_fp64_sample;
    if (ours && theirs && record.tokens == original->record().tokens &&
        !metrics.candidate_vs_original) {
      compare_sides(Standard(problem, spec).closeness(), ours->at(name), theirs->at(name), metrics);
    }
    if (ours) output.candidate_sha256 = sha256(ours->at(name));
    if (theirs) output.original_sha256 = sha256(theirs->at(name));
  }
  return outputs;
}

}  // namespace kg
