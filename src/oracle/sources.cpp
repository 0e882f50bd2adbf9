#include "oracle/sources.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "exec/helpers.hpp"
#include "exec/saved_executor.hpp"
#include "judge/bits.hpp"
#include "judge/rows.hpp"
#include "ops/custom.hpp"
#include "ops/gradients.hpp"
#include "ops/registry.hpp"
#include "oracle/conditioning.hpp"
#include "suite/sequence.hpp"
#include "tensor/slice.hpp"

namespace kg {
namespace {

Cut cut_for(const Problem& problem, const RowsByOutput& wanted) {
  if (!has_sample_axes(problem)) return std::nullopt;
  std::set<int64_t> indices;
  for (const auto& [name, rows] : wanted) indices.insert(rows.begin(), rows.end());
  return std::vector(indices.begin(), indices.end());
}

const Tensor* scales_of(const Problem& problem, const Tensors& results, const std::string& name) {
  const auto found = results.find(name + "_scale");
  return found == results.end() || problem.find(found->first) != nullptr ? nullptr : &found->second;
}

Shape shape_when_cut(const TensorSpec& spec, const Cut& cut) {
  Shape shape = spec.layout.shape;
  if (cut && spec.sample_axis) shape[*spec.sample_axis] = std::ssize(*cut);
  return shape;
}

// The listed indices of one axis.
Tensor take(const Tensor& tensor, int axis, const std::vector<int64_t>& indices) {
  Shape shape = tensor.shape();
  shape[axis] = std::ssize(indices);
  Tensor taken = Tensor::allocate(tensor.dtype(), shape);
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    copy(slice(tensor, axis, indices[i], 1), slice(taken, axis, i, 1));
  return taken;
}

Tensors call_reference(const CaseContext& context, const Step& step, const Tensors& given,
                       const Cut& cut) {
  const Case& one = context.definition;
  const Problem& problem = one.problem;
  std::vector<TensorSpec> specs;
  std::vector<TensorSpec> scales;
  Tensors inputs;
  for (const TensorSpec& spec : problem.tensors) {
    const bool floating = is_floating(spec.layout.dtype);
    const DType dtype = floating ? DType::f64 : spec.layout.dtype;
    const bool is_cut = cut && spec.sample_axis;
    const Shape shape = shape_when_cut(spec, cut);
    specs.push_back(dense_spec(spec.name, spec.role, dtype, shape));
    specs.back().clobbered = true;  // these copies are its own
    if (spec.is_read()) {
      const Tensor& whole = given.at(spec.name);
      inputs[spec.name] = (is_cut ? take(whole, *spec.sample_axis, *cut) : whole).converted(dtype);
    }
    if (spec.is_written() && floating && problem.find(spec.name + "_scale") == nullptr) {
      scales.push_back(dense_spec(spec.name + "_scale", Role::output, dtype, shape));
    }
  }
  specs.insert(specs.end(), scales.begin(), scales.end());
  const Kernel& kernel = context.helper("reference", one.reference.value());
  const Params params = problem.params.with(one.reference->params).with(step.params());
  const auto call = [&](const Tensors& values, uint8_t poison = nan_poison) {
    return call_helper(context.kernels, kernel, specs, params, values, poison);
  };
  Tensors results = call(inputs);
  // An integer that is never written holds no NaN, and would pass for the truth.
  for (const auto& [name, result] : results) {
    if (step.in_sequence() || is_floating(result.dtype()) || !is_all_poison(result, nan_poison) ||
        !is_all_poison(call(inputs, finite_poison).at(name), finite_poison))
      continue;
    throw HelperFailed(kernel, {FindingKind::unwritten_output, "it never writes " + name});
  }
  estimate_missing_scales(problem, inputs, results, [&](const Tensors& jittered) {
    try {
      return call(jittered);
    } catch (const HelperFailed&) {  // it checks some property of its inputs exactly
      return Tensors();
    }
  });
  return results;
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
  try {
    return call_helper(context.kernels, context.helper("witness", simple), problem.tensors,
                       problem.params, inputs);
  } catch (const HelperFailed&) {
    return {};
  }
}

Tensors read_reference(const Problem& problem, SavedCase& saved, const Step& step, const Cut& cut) {
  const std::optional<Tensors> results = saved.read("reference", step, cut);
  if (!results) throw Error("it lacks rows of the reference that the verdict needs");
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_written()) continue;
    const Shape shape = shape_when_cut(spec, cut);
    const auto result = results->find(spec.name);
    const Tensor* scales = scales_of(problem, *results, spec.name);
    if (result == results->end() || result->second.shape() != shape ||
        (scales != nullptr && scales->shape() != shape))
      throw Error("it lacks a reference for {} of shape {}", spec.name, to_string(shape));
  }
  return *results;
}

}  // namespace

TruthSources live_sources(const CaseContext& context, const Sides& sides) {
  TruthSources sources;
  if (context.definition.reference) sources.reference = std::bind_front(call_reference, context);
  if (!is_sequence(context.definition)) {
    sources.witness = std::bind_front(call_simple, context);
  } else if (sides.original) {
    sources.witness = std::bind_front(call_original, context, std::ref(*sides.original));
  }
  return sources;
}

TruthSources saved_sources(const Case& one, SavedCase& saved) {
  TruthSources sources;
  // A plain case's reference may have been given up.
  if (is_sequence(one) ? one.reference.has_value() : !saved.reference_calls.empty()) {
    sources.reference = [&](const Step& step, const Tensors& /*inputs*/, const Cut& cut) {
      return read_reference(one.problem, saved, step, cut);
    };
  }
  sources.witness = [&](const Problem& problem, const Step& step, const Tensors& /*inputs*/) {
    Tensors outputs = saved.read("witness", step).value_or(Tensors());
    if (outputs.empty() && !step.in_sequence()) return outputs;
    return fitted(problem, &TensorSpec::is_written, "witness", outputs);
  };
  return sources;
}

Reference reference_from(const Problem& problem, std::function<Tensors(const Cut&)> values) {
  auto expect = [&problem, compute = std::move(values),
                 results = Tensors()](const RowsByOutput& wanted) mutable {
    const Cut cut = cut_for(problem, wanted);
    if (cut || results.empty()) results = compute(cut);
    ExpectedByOutput truth;
    for (auto [name, rows] : wanted) {
      if (cut) {
        for (int64_t& row : rows) row = std::ranges::lower_bound(*cut, row) - cut->begin();
      }
      const TensorSpec& spec = problem.tensor(name);
      const Tensor& result = results.at(name);
      const RowView view(result.shape(), sampling_of(problem, spec));
      truth[name] =
          expectations_from(problem, spec, view, rows, result, scales_of(problem, results, name));
    }
    return truth;
  };
  return {std::move(expect), true};
}

}  // namespace kg
