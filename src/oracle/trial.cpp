#include "oracle/trial.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "exec/helpers.hpp"
#include "model/logical.hpp"
#include "ops/custom.hpp"
#include "ops/registry.hpp"
#include "oracle/carried_nan.hpp"
#include "oracle/kernel_truth.hpp"
#include "oracle/stored_forms.hpp"

namespace kg {
namespace {

using DigestJob = std::pair<const Tensor*, std::string*>;

// One digest cannot be split among threads, so they take whole tensors, the largest first.
void compute_digests(std::vector<DigestJob> jobs, const Digests& digests) {
  const auto bytes = [](const DigestJob& job) { return job.first->layout.bytes(); };
  std::ranges::sort(jobs, std::greater<>(), bytes);
  const bool worth_threads = !jobs.empty() && bytes(jobs.front()) > 256 << 10;
  parallel_for(std::ssize(jobs), worth_threads ? 1 : std::ssize(jobs),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) *jobs[i].second = digests.of(*jobs[i].first);
               });
}

Tensors undefined_outputs(const Problem& problem, const Cut& cut) {
  Tensors outputs;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_written())
      outputs[spec.name] =
          make_filled(DType::f64, shape_when_cut(spec, cut), Fill::constant(NAN), 0);
  }
  return outputs;
}

}  // namespace

Trial::Trial(TrialSetup setup)
    : setup_(std::move(setup)), logical_(logical_problem(setup_.problem)) {
  logical_inputs_ = to_logical(inputs());
}

// Weights are dequantised only once.
Tensors Trial::to_logical(const Tensors& inputs) const {
  const Trial& known =
      setup_.declared != nullptr && logical_inputs_.empty() ? *setup_.declared : *this;
  Tensors logical;
  for (const TensorSpec& spec : problem().tensors) {
    if (!spec.is_read() || !spec.part_of.empty()) continue;
    const auto is_unchanged = [&](const TensorSpec& other) {
      return (&other != &spec && other.part_of != spec.name) ||
             inputs.at(other.name).data == known.inputs().at(other.name).data;
    };
    const bool is_known = spec.quantization && known.logical_inputs_.contains(spec.name) &&
                          std::ranges::all_of(problem().tensors, is_unchanged);
    logical[spec.name] =
        is_known ? known.logical_inputs_.at(spec.name) : logical_values(spec, inputs);
  }
  return logical;
}

void Trial::record(CaseResult& figures) const {
  record_tensors(figures, problem(), inputs(), result(Side::candidate), result(Side::original),
                 metrics_, digests_);
}

void Trial::start_digests() {
  digests_.start(inputs());
  for (const Side side : {Side::candidate, Side::original}) {
    if (const Tensors* outputs = result(side)) digests_.start(*outputs);
  }
}

Reference Trial::reference_at(const Step& step, const Tensors& inputs) const {
  const Tensors logical = to_logical(inputs);
  Reference reference = values_at(step, logical, "reference");
  if (reference.rows && !problem().ignores_nan) {
    reference = marking_carried_nans(
        std::move(reference), logical,
        [this, step](const std::string& role, const Tensors& other) {
          return values_at(step, other, role);
        },
        // The slots of a state that are not yet in use may hold anything.
        [this, step](const std::string& name) {
          return !step.in_sequence() || !problem().tensor(name).is_read();
        });
  }
  return fitted_to_stored_forms(std::move(reference), logical_, setup_.is_probe());
}

Reference Trial::values_at(const Step& step, const Tensors& inputs, const std::string& role) const {
  if (!is_custom(*problem().op)) return {setup_.sources.formula(logical_, inputs)};
  if (!setup_.sources.reference) return {};
  const auto question = [=, this](const Cut& cut) {
    return Question{step, inputs, cut, role, setup_.generic.has_value()};
  };
  TruthCalls calls{[=, this](const Cut& cut) {
    Tensors results = setup_.sources.reference(question(cut));
    save(role, step, results, cut);
    return results.empty() ? undefined_outputs(logical_, cut) : results;
  }};
  if (role == "reference" && setup_.sources.measurer) {
    calls.measurer = [=, this](const Cut& cut, const Tensors& truth) -> Measurer {
      return [=, this, measure = setup_.sources.measurer(question(cut), truth)](int round) {
        BudgetsByOutput budgets = measure(round);
        if (setup_.saving != nullptr) save(budget_role(round), step, to_tensors(budgets), cut);
        return budgets;
      };
    };
    // The report's scores are those of the declared values, and should mean something.
    const bool is_scored = std::ranges::any_of(logical_.tensors, [](const TensorSpec& spec) {
      return spec.is_written() && !spec.tolerance;
    });
    const bool is_large = elements_of(logical_) > most_measured_elements;
    calls.first_round =
        setup_.declared == nullptr && !step.in_sequence() && is_scored && !is_large ? 2 : 0;
  }
  // Its values are weighed by the problem as it was declared, before `generate` ran.
  return reference_from(logical_problem(setup_.definition.problem), std::move(calls));
}

void Trial::save(const std::string& role, const Step& step, const Tensors& results,
                 const Cut& cut) const {
  if (setup_.saving != nullptr) setup_.saving->write(role, step, results, cut);
}

Tensors call_tensors(const Tensors& inputs, const Tensors* candidate, const Tensors* original,
                     const Judge& judge, const Tensors* judged_original) {
  Tensors all;
  try {
    all = judge.truth_and_budgets(judged_original);
  } catch (const HelperFailed&) {  // NOLINT(bugprone-empty-catch): the rest is still worth having
  }
  put_group(all, "input", inputs);
  if (candidate != nullptr) put_group(all, "candidate", *candidate);
  if (original != nullptr) put_group(all, "original", *original);
  return all;
}

void record_tensors(CaseResult& result, const Problem& problem, const Tensors& inputs,
                    const Tensors* candidate, const Tensors* original,
                    const std::map<std::string, OutputMetrics>& metrics, const Digests& digests) {
  const bool has_inputs = !result.inputs.empty();
  result.outputs.clear();
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_read() && !has_inputs)
      result.inputs.push_back({spec.name, spec.layout, spec.offset});
    if (!spec.is_written() || (candidate == nullptr && original == nullptr && metrics.empty()))
      continue;
    const auto judged = metrics.find(spec.name);
    result.outputs.push_back(
        {.name = spec.name,
         .layout = spec.layout,
         .metrics = judged != metrics.end() ? judged->second : OutputMetrics()});
  }
  std::vector<OutputRecord*> equal;  // on both sides, as they are where a kernel is untouched
  std::vector<DigestJob> jobs;
  jobs.reserve(result.inputs.size() + 2 * result.outputs.size());
  for (InputRecord& input : result.inputs) {
    if (!has_inputs) jobs.emplace_back(&inputs.at(input.name), &input.sha256);
  }
  for (OutputRecord& output : result.outputs) {
    if (candidate != nullptr)
      jobs.emplace_back(&candidate->at(output.name), &output.candidate_sha256);
    if (original == nullptr) continue;
    if (candidate != nullptr && same_bits(candidate->at(output.name), original->at(output.name))) {
      equal.push_back(&output);
    } else {
      jobs.emplace_back(&original->at(output.name), &output.original_sha256);
    }
  }
  compute_digests(std::move(jobs), digests);
  for (OutputRecord* output : equal) output->original_sha256 = output->candidate_sha256;
}

}  // namespace kg
