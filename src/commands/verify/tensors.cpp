#include <algorithm>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "commands/verify/steps.hpp"
#include "exec/saved_case.hpp"
#include "ops/registry.hpp"
#include "oracle/inputs.hpp"
#include "oracle/records.hpp"
#include "report/env_values.hpp"
#include "suite/sequence.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

void fit(const Problem& problem, SavedCase& saved) {
  saved.inputs = fitted(problem, &TensorSpec::is_read, "input", saved.inputs);
  if (saved.candidate)
    saved.candidate = fitted(problem, &TensorSpec::is_written, "candidate", *saved.candidate);
  if (saved.original)
    saved.original = fitted(problem, &TensorSpec::is_written, "original", *saved.original);
}

const Tensors* or_null(const std::optional<Tensors>& tensors) {
  return tensors ? &*tensors : nullptr;
}

std::map<std::string, std::string> digests_of(const CaseResult& result) {
  std::map<std::string, std::string> digests;
  for (const InputRecord& input : result.inputs)
    digests[saved_key("input", input.name)] = input.sha256;
  for (const OutputRecord& output : result.outputs) {
    digests[saved_key("candidate", output.name)] = output.candidate_sha256;
    digests[saved_key("original", output.name)] = output.original_sha256;
  }
  return digests;
}

void name_changed_tensors(const CaseResult& reported, const CaseResult& now, const Path& file,
                          Disagreements& found) {
  std::map<std::string, std::string> expected = digests_of(reported);
  for (const auto& [key, digest] : digests_of(now)) {
    if (digest == expected[key]) continue;
    found.push_back({"tensor " + key, fmt::format("in {} its SHA-256 is {}\nthe report has {}",
                                                  file.string(), digest, expected[key])});
  }
}

// The first files of format version 1 digest every element of an input, however vast its broadcast.
void accept_full_digests(const CaseResult& reported, const Tensors& inputs, CaseResult& now) {
  std::map<std::string, std::string> expected = digests_of(reported);
  for (InputRecord& input : now.inputs) {
    const Tensor& tensor = inputs.at(input.name);
    if (is_vastly_broadcast(tensor.layout) &&
        input.sha256 != expected[saved_key("input", input.name)])
      input.sha256 = sha256_of_elements(tensor);
  }
}

Reference reference_for(const Problem& problem, const SavedCase& saved) {
  if (!is_custom(*problem.op)) return op_reference(problem, saved.inputs);
  if (!saved.reference_calls.empty())
    return reference_from(problem, replayed(problem, saved.reference_calls));
  if (!saved.original) throw Error("it holds neither a reference nor an original's outputs");
  return nullptr;
}

// Other budgets may end a sequence at another step, and its figures then cover other steps.
Judgement replay_without_scores(const Case& one, const Problem& problem, const SavedCase& saved,
                                const CaseResult& reported) {
  CaseResult replayed = reported;
  Judgement judgement = replay_sequence(one, problem, saved, replayed);
  const auto steps = [](const CaseResult& result) {
    return result.sequence.value_or(SequenceRecord()).steps_checked;
  };
  if (steps(replayed) != steps(reported)) judgement.metrics.clear();
  return judgement;
}

Judgement judge_saved(const Case& one, const SavedCase& saved, bool with_scores,
                      CaseResult& result) {
  // As in the run, a reference kernel's values are weighed by the problem as it was declared.
  Problem problem = one.problem;
  for (TensorSpec& spec : problem.tensors)
    spec.generated = std::ranges::count(saved.generated, spec.name) > 0;
  problem.op->check_values(problem, saved.inputs);
  if (is_sequence(one)) {
    return with_scores ? replay_sequence(one, problem, saved, result)
                       : replay_without_scores(one, problem, saved, result);
  }
  if (!saved.candidate) throw Error("it lacks the candidate's outputs");
  Judge judge(problem, reference_for(one.problem, saved), one.seed);
  const Tensors& candidate = *saved.candidate;
  for (const OutputRecord& output : result.outputs) {
    if (!with_scores && output.metrics.rows_checked > 0)
      judge.sample_rows(output.name, output.metrics.rows_sampled);
  }
  Judgement judgement = judge.judge(candidate, or_null(saved.original),
                                    with_scores ? Effort::thorough : Effort::none);
  std::ranges::move(judge.insensitivity(saved.original.has_value()),
                    std::back_inserter(judgement.findings));
  if (one.bitwise && saved.original && !all_same_bits(candidate, *saved.original))
    judgement.findings.push_back({.kind = FindingKind::not_bitwise});
  return judgement;
}

// An f64 kernel errs no more than the reference, whose last digits vary among machines.
void keep_figures_within_rounding(const OutputMetrics& reported, OutputMetrics& now) {
  constexpr double rounding = 1e-12;
  for (const auto which :
       {&OutputMetrics::candidate_vs_fp64_sample, &OutputMetrics::original_vs_fp64_sample}) {
    const std::optional<Comparison>& before = reported.*which;
    std::optional<Comparison>& after = now.*which;
    if (before && after && before->passed == after->passed &&
        std::max(before->relative_l2, after->relative_l2) < rounding)
      after = before;
  }
}

void take_metrics(std::map<std::string, OutputMetrics> metrics, CaseResult& result) {
  for (OutputRecord& output : result.outputs) {
    OutputMetrics& now = metrics[output.name];
    if (output.layout.dtype == DType::f64) keep_figures_within_rounding(output.metrics, now);
    output.metrics = std::move(now);
  }
}

}  // namespace

Tensors fitted(const Problem& problem, bool (TensorSpec::*wanted)() const, std::string_view group,
               const Tensors& saved) {
  Tensors tensors;
  for (const TensorSpec& spec : problem.tensors) {
    if (!(spec.*wanted)()) continue;
    const auto found = saved.find(spec.name);
    if (found == saved.end() || found->second.dtype() != spec.layout.dtype ||
        !broadcasts_to(found->second.shape(), spec.layout.shape) ||
        (!spec.is_read() && found->second.shape() != spec.layout.shape)) {
      throw Error("it has no tensor {} of type {} {}", saved_key(group, spec.name),
                  name_of(spec.layout.dtype), to_string(spec.layout.shape));
    }
    tensors[spec.name] =
        found->second.viewed_as(found->second.layout.broadcast_to(spec.layout.shape));
  }
  return tensors;
}

std::optional<std::vector<Finding>> rejudge(const Path& file, bool with_scores, CaseResult& result,
                                            Disagreements& found) {
  const size_t found_before = found.size();
  try {
    SavedCase saved = load_saved_case(file);
    const std::string digest = sha256_of_file(file);
    const bool intact = digest == result.saved.value().sha256;
    if (intact) {
      result.definition = without_env_values(saved.definition);
      result.case_sha256 = saved.case_sha256;
    }
    // The file's own, since an edited report could ask for any amount of work.
    const Case one = parse_single_case(saved.definition, file.parent_path());
    fit(one.problem, saved);
    CaseResult digested;
    record_tensors(digested, one.problem, saved.inputs, or_null(saved.candidate),
                   or_null(saved.original), {});
    if (intact && !with_scores) accept_full_digests(result, saved.inputs, digested);
    name_changed_tensors(result, digested, file, found);
    // Errors of other tensors would only bury the cause.
    if (found.size() > found_before) return std::nullopt;
    if (!intact) throw Error("its SHA-256 is {}\nthe report has {}", digest, result.saved->sha256);
    if (!saved.judged && is_sequence(one)) return std::nullopt;  // it was cut short
    Judgement judgement = saved.judged ? judge_saved(one, saved, with_scores, result) : Judgement();
    if (saved.judged && !with_scores) keep_reported_scores(result, judgement);
    take_metrics(std::move(judgement.metrics), result);
    return std::move(judgement.findings);
  } catch (const Error& error) {
    const std::string cause = error.what();
    found.push_back(
        {"saved", cause.starts_with(file.string()) ? cause : file.string() + ": " + cause});
    return std::nullopt;
  }
}

}  // namespace kg
