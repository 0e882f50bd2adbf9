#include "oracle/sources.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "exec/oracle_cache.hpp"
#include "exec/saved_executor.hpp"
#include "judge/bits.hpp"
#include "model/logical.hpp"
#include "ops/custom.hpp"
#include "ops/gradients.hpp"
#include "ops/registry.hpp"
#include "oracle/budget_meter.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

Point point_for(const ReferenceKernel& kernel, const Question& question) {
  Point point = kernel.point_at(question.step, question.inputs, question.cut);
  point.is_probe = question.is_probe;
  return point;
}

void remark_on_narrowing(const BudgetMeter& meter, Observations& remarks, OracleRecord& record) {
  if (meter.narrowed_outputs().empty() || record.fallback.find(" narrows ") != std::string::npos)
    return;
  const auto& [name, dtype] = *meter.narrowed_outputs().begin();
  const std::string what =
      fmt::format("the {} narrows {} to {}", record.source, name, name_of(dtype));
  record.fallback += (record.fallback.empty() ? "" : "; ") + what;
  if (record.source == "original") return;  // it was not written to be a reference
  remarks.push_back({FindingKind::narrow_reference,
                     what + ", so the budget allows for its error too; keep it in f64 throughout"});
}

void use_reference(const CaseContext& context, const Sides& sides, bool is_coarse,
                   TruthSources& sources) {
  const auto kernel =
      std::make_shared<ReferenceKernel>(context, *sources.record, sides.original != nullptr);
  sources.reference = [=](const Question& question) {
    const Point point = point_for(*kernel, question);
    if (question.role != "reference") return kernel->attempt(point);
    Tensors results = kernel->truth(point);
    if (is_coarse) results[coarse_key] = Tensor::from_values(DType::u8, {}, std::array{1.0});
    return results;
  };
  sources.measurer = [kernel, record = sources.record, remarks = sources.remarks](
                         const Question& question, const Tensors& truth) -> Measurer {
    const auto meter = std::make_shared<BudgetMeter>(*kernel, point_for(*kernel, question), truth);
    return [=, is_probe = question.is_probe](int round) {
      BudgetsByOutput budgets = meter->after_round(round);
      if (!is_probe) remark_on_narrowing(*meter, *remarks, *record);
      if (!is_probe && budgets.empty() && record->fallback.empty())
        record->fallback = "budgets are guessed, since the reference fails on rounded values";
      return budgets;
    };
  };
  sources.hints = [kernel]() -> const Hints& { return kernel->hints(); };
  sources.has_jumps = std::bind_front(&ReferenceKernel::has_jumps, kernel);
  sources.witness = [kernel](const Problem& problem, const Step& step, const Tensors& inputs) {
    // A case has `sample_axis` where whole tensors may be more than the reference can take.
    const auto is_vast = [](const TensorSpec& spec) { return spec.layout.count() > 1 << 22; };
    if (has_sample_axes(problem) && std::ranges::any_of(problem.tensors, is_vast)) return Tensors();
    return kernel->plain(point_for(*kernel, {.step = step, .inputs = inputs, .is_probe = true}));
  };
}

// From the given state, in chunks no longer than its own.
Tensors call_original(const CaseContext& context, Executor& original, const Problem& /*problem*/,
                      const Step& step, const Tensors& state) {
  const int64_t chunk =
      std::ranges::find(original.steps(), step.stage_index, &Step::stage_index)->count;
  CallResult call;
  for (Step part = step; part.position < step.end(); part.position += chunk) {
    part.count = std::min(chunk, step.end() - part.position);
    const bool is_first = part.position == step.position;
    call = original.call(part, state, {.restarts = is_first, .continues = !is_first});
    if (call.returned) continue;
    throw HelperFailed(
        context.kernels.get("original", context.definition.original.value(), context.device),
        call.faults.front());
  }
  return call.outputs;
}

Tensors call_simple(const CaseContext& context, const Problem& problem, const Step& /*step*/,
                    const Tensors& inputs) {
  constexpr double most_flops = 5e10;  // about half a minute
  if (flops_of(problem) > most_flops) return {};
  const KernelSpec simple{fmt::format("builtin:{}_simple", problem.op->name())};
  Tensors rounded;  // as dequantised values must be
  for (const auto& [name, values] : inputs)
    rounded[name] = values.converted(problem.tensor(name).layout.dtype);
  try {
    return call_helper(context.kernels, context.helper("witness", simple), problem.tensors,
                       problem.params, rounded)
        .outputs;
  } catch (const HelperFailed&) {
    return {};
  }
}

BoundReference cached_formula(OracleCache* cache, const std::string& case_id,
                              const Problem& problem, const Tensors& inputs) {
  const std::string key = case_id + to_string(problem.params) + digest_of(inputs);
  return [cache, key, formula = reference_of(problem, inputs)](const RowsByOutput& rows) {
    const auto known = cache->formula_rows.find({key, rows});
    if (known != cache->formula_rows.end()) return known->second;
    ExpectedByOutput truth = formula(rows);
    int64_t elements = 0;
    for (const auto& output : truth) elements += std::ssize(output.second);
    if (cache->takes(elements * int64_t{sizeof(Expected)}))
      cache->formula_rows[{key, rows}] = truth;
    return truth;
  };
}

Tensors read_reference(const Problem& problem, SavedCase& saved, const Question& question) {
  const std::optional<Tensors> results = saved.read(question.role, question.step, question.cut);
  if (!results && question.role != "reference") return {};
  if (!results) throw Error("it lacks rows of the reference that the verdict needs");
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_written()) continue;
    const Shape shape = shape_when_cut(spec, question.cut);
    const auto result = results->find(spec.name);
    const Tensor* scales = scales_of(problem, *results, spec.name);
    if (result == results->end() || result->second.shape() != shape ||
        (scales != nullptr && scales->shape() != shape))
      throw Error("it lacks a reference for {} of shape {}", spec.name, to_string(shape));
  }
  return *results;
}

}  // namespace

std::string budget_role(int round) { return fmt::format("budget{}", round); }

bool may_lift_original(const CaseContext& context) {
  const Case& one = context.definition;
  // It would get plain f64 in place of codes.
  const bool reads_codes = std::ranges::any_of(one.problem.tensors, [](const TensorSpec& spec) {
    const DType dtype = spec.layout.dtype;
    return spec.quantization ||
           (is_floating(dtype) && (is_packed(dtype) || dtype == DType::f8e8m0));
  });
  if (!is_custom(*one.problem.op) || one.reference || !one.original || one.expect_error ||
      reads_codes ||
      context.kernels.get("original", *one.original, context.device).framework != "torch")
    return false;
  try {
    context.helper("reference", *one.original);
    return true;
  } catch (const Error&) {  // it loads only on its own device
    return false;
  }
}

TruthSources live_sources(const CaseContext& context, const Sides& sides,
                          const SourceOptions& options) {
  const Case& one = context.definition;
  TruthSources sources;
  OracleRecord& record = *sources.record;
  if (!is_custom(*one.problem.op)) {
    record.kind = "formula";
    sources.witness = std::bind_front(call_simple, context);
    if (OracleCache* cache = context.kernels.oracle_cache())
      sources.formula = std::bind_front(cached_formula, cache, one.id);
  } else if (one.reference || (options.why_not_lifted.empty() && may_lift_original(context))) {
    record.source = one.reference ? "reference" : "original";
    use_reference(context, sides, options.is_coarse, sources);
  } else {
    record.kind = "original";
    record.fallback = options.why_not_lifted.empty() ? no_reference_reason : options.why_not_lifted;
  }
  if (is_sequence(one)) {
    sources.witness = nullptr;
    if (sides.original)
      sources.witness = std::bind_front(call_original, context, std::ref(*sides.original));
  }
  return sources;
}

TruthSources saved_sources(const Case& one, SavedCase& saved, bool with_budgets) {
  TruthSources sources;
  // The reference may have been given up, or an original have served as one.
  if (!saved.reference_calls.empty() || !tensors_under(saved.steps.stored(), "reference_0").empty())
    sources.reference =
        std::bind_front(read_reference, logical_problem(one.problem), std::ref(saved));
  if (with_budgets) {
    sources.measurer = [&](const Question& question, const Tensors& truth) -> Measurer {
      return [&saved, question, truth](int round) {
        return to_budgets(
            saved.read(budget_role(round), question.step, question.cut).value_or(Tensors()), truth);
      };
    };
  }
  sources.witness = [&](const Problem& problem, const Step& step, const Tensors& /*inputs*/) {
    Tensors outputs = saved.read("witness", step).value_or(Tensors());
    if (outputs.empty() && !step.in_sequence()) return outputs;
    return fitted(problem, &TensorSpec::is_written, "witness", outputs);
  };
  return sources;
}

}  // namespace kg
