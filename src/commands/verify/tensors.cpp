#include <algorithm>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "check/check.hpp"
#include "commands/verify/steps.hpp"
#include "exec/saved_executor.hpp"
#include "model/logical.hpp"
#include "report/env_values.hpp"
#include "suite/sequence.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

void fit(const Problem& problem, SavedCase& saved) {
  saved.inputs = fitted(problem, &TensorSpec::is_read, "input", saved.inputs);
  for (auto& [role, outputs] : saved.outputs) {
    outputs = fitted(role == "witness" ? logical_problem(problem) : problem,
                     &TensorSpec::is_written, role, outputs);
  }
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

// The check of the run, with its executors and sources reading from the file.
Evidence check_saved(const Case& one, SavedCase& saved, const CaseResult* scored_otherwise) {
  const Sides sides = saved_sides(one, saved);
  TruthSources sources = saved_sources(one, saved, scored_otherwise == nullptr);
  TrialSetup declared{one, sources, one.problem, saved.inputs, one.seed};
  declared.scored_otherwise = scored_otherwise;
  for (TensorSpec& spec : declared.problem.tensors)
    spec.generated = std::ranges::count(saved.generated, spec.name) > 0;
  Transcripts transcripts;
  Oracle oracle(std::move(declared), transcripts);
  Evidence evidence;
  check({one, sides, oracle, Policy(), evidence});
  if (!oracle.declared().is_judged()) throw Error("it lacks outputs that the verdict needs");
  oracle.record(evidence.figures);
  // Why a call failed is not in the file.
  std::erase_if(evidence.seen, [](const Observation& seen) {
    return seen.output.empty() && seen.kind != FindingKind::not_bitwise;
  });
  return evidence;
}

void take_steps(const Evidence& evidence, SequenceRecord& record) {
  const SequenceRecord& now = evidence.figures.sequence.value();
  record.steps = now.steps;
  record.steps_checked = now.steps_checked;
  record.tokens = now.tokens;
  record.near_ties = now.near_ties;
  if (const Observation* fault = Policy().first_fault(evidence.seen))
    record.divergence = fault->where;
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
    if (part_type(output.layout.dtype) == DType::f64)
      keep_figures_within_rounding(output.metrics, now);
    output.metrics = std::move(now);
  }
}

Rejudged judge_saved(const Case& one, SavedCase& saved, bool with_scores, CaseResult& result) {
  Evidence evidence;
  if (saved.judged) evidence = check_saved(one, saved, with_scores ? nullptr : &result);
  std::map<std::string, OutputMetrics> metrics;
  for (OutputRecord& output : evidence.figures.outputs)
    metrics[output.name] = std::move(output.metrics);
  if (const std::optional<SequenceRecord>& now = evidence.figures.sequence) {
    SequenceRecord& reported = result.sequence ? *result.sequence : result.sequence.emplace();
    if (with_scores) take_steps(evidence, reported);
    // Other budgets may end a sequence at another step, and its figures then cover other steps.
    if (now->steps_checked != reported.steps_checked) metrics.clear();
  }
  Rejudged judged{std::move(evidence.seen)};
  if (saved.judged && !with_scores) judged.on_trust = keep_reported_scores(result, metrics);
  take_metrics(std::move(metrics), result);
  return judged;
}

}  // namespace

std::optional<Rejudged> rejudge(const Path& file, bool with_scores, CaseResult& result,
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
    record_tensors(digested, one.problem, saved.inputs, saved.outputs_of(Side::candidate),
                   saved.outputs_of(Side::original), {});
    if (intact && !with_scores) accept_full_digests(result, saved.inputs, digested);
    name_changed_tensors(result, digested, file, found);
    // Errors of other tensors would only bury the cause.
    if (found.size() > found_before) return std::nullopt;
    if (!intact) throw Error("its SHA-256 is {}\nthe report has {}", digest, result.saved->sha256);
    if (!saved.judged && is_sequence(one)) return std::nullopt;  // it was cut short
    return judge_saved(one, saved, with_scores, result);
  } catch (const Error& error) {
    const std::string cause = error.what();
    found.push_back(
        {"saved", cause.starts_with(file.string()) ? cause : file.string() + ": " + cause});
    return std::nullopt;
  }
}

}  // namespace kg
