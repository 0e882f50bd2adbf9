#include "oracle/reference_kernel.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <iterator>
#include <sstream>
#include <utility>

#include "base/text.hpp"
#include "judge/bits.hpp"
#include "model/logical.hpp"
#include "ops/custom.hpp"
#include "suite/keys.hpp"
#include "tensor/slice.hpp"

namespace kg {
namespace {

// The listed indices of one axis.
Tensor take(const Tensor& tensor, int axis, const std::vector<int64_t>& indices) {
  Shape shape = tensor.shape();
  shape[axis] = std::ssize(indices);
  Tensor taken = Tensor::allocate(tensor.dtype(), shape);
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    copy(slice(tensor, axis, indices[i], 1), slice(taken, axis, i, 1));
  return taken;
}

DType widest(DType dtype) { return is_floating(dtype) ? DType::f64 : dtype; }

// What src/python/kernelgate/tracing/request.py has told of a call, as words.
std::string told(const HelperResult& result, const std::string& key) {
  const auto note = result.usage.record.notes.find("kernelgate." + key);
  if (note == result.usage.record.notes.end() || note->second.size() < 2) return "";
  return note->second.substr(1, note->second.size() - 2);
}

std::vector<double> numbers_in(const std::string& words) {
  std::istringstream stream(words);
  return {std::istream_iterator<double>(stream), {}};
}

}  // namespace

TensorSpec spec_for_reference(const TensorSpec& logical, DType dtype, Shape shape) {
  if (logical.holds_complex_parts) {
    dtype = dtype == DType::f64 ? DType::c128 : DType::c64;
    shape.pop_back();
  }
  TensorSpec spec = dense_spec(logical.name, logical.role, dtype, shape);
  spec.clobbered = true;  // these copies are its own
  return spec;
}

Tensor values_for_reference(const TensorSpec& logical, DType dtype, const Tensor& values) {
  const Tensor converted = values.converted(dtype);
  return logical.holds_complex_parts ? complex_from(converted) : converted;
}

Shape shape_when_cut(const TensorSpec& spec, const Cut& cut) {
  Shape shape = spec.layout.shape;
  if (cut && spec.sample_axis) shape[*spec.sample_axis] = std::ssize(*cut);
  return shape;
}

const Tensor* scales_of(const Problem& problem, const Tensors& results, const std::string& output) {
  const auto found = results.find(output + "_scale");
  return found == results.end() || problem.find(found->first) != nullptr ? nullptr : &found->second;
}

ReferenceKernel::ReferenceKernel(const CaseContext& context, OracleRecord& record,
                                 bool has_original)
    : context_(context),
      problem_(logical_problem(definition().problem)),
      spec_((record.source == "original" ? definition().original : definition().reference).value()),
      kernel_(context.helper("reference", spec_)),
      record_(record),
      has_original_(has_original) {
  record_.kind = kernel_.framework == "torch" ? "traced" : "black_box";
}

Point ReferenceKernel::point_at(const Step& step, const Tensors& given, const Cut& cut) const {
  Point point{step, cut};
  for (const TensorSpec& spec : problem_.tensors) {
    if (!spec.is_read()) continue;
    const Tensor& whole = given.at(spec.name);
    point.inputs[spec.name] =
        (cut && spec.sample_axis ? take(whole, *spec.sample_axis, *cut) : whole)
            .converted(widest(spec.layout.dtype));
  }
  return point;
}

HelperResult ReferenceKernel::call(const Point& point, const Params& request,
                                   const std::function<DType(DType)>& type_for,
                                   CallSetting setting) {
  const Problem& problem = problem_;
  std::vector<TensorSpec> specs;
  std::vector<TensorSpec> scales;
  Tensors inputs = point.inputs;
  for (const TensorSpec& spec : problem.tensors) {
    const DType dtype = type_for(spec.layout.dtype);
    const Shape shape = shape_when_cut(spec, point.cut);
    specs.push_back(spec_for_reference(spec, dtype, shape));
    if (spec.is_read()) inputs[spec.name] = values_for_reference(spec, dtype, inputs.at(spec.name));
    if (spec.is_written() && is_floating(specs.back().layout.dtype) &&
        record_.source == "reference" && problem.find(spec.name + "_scale") == nullptr)
      scales.push_back(dense_spec(spec.name + "_scale", Role::output, DType::f64, shape));
  }
  specs.insert(specs.end(), scales.begin(), scales.end());

  Params params = problem.params.with(spec_.params).with(point.params).with(point.step.params());
  if (is_traced()) {
    const std::optional<DType> storage = storage_of(problem);
    const Params settings{
        {"precisions", precisions_},
        {"storage", std::string(storage ? name_of(*storage) : "")},
        {"accumulate", std::string(accumulate_names[static_cast<size_t>(problem.accumulate)])},
        {"has_bias", reads_zero_points(problem)},
        {"promote_every", problem.promote_every}};
    for (const auto& [name, value] : settings.with(request)) params["kernelgate." + name] = value;
  }
  // Outside its domain it may never return.
  if (point.is_probe && !setting.most_seconds) setting.most_seconds = 10 + 100 * first_seconds_;
  HelperResult result =
      call_helper(context_.kernels, kernel_, std::move(specs), std::move(params), inputs, setting);
  for (auto& output : result.outputs) output.second = output.second.parts();
  return result;
}

HelperResult ReferenceKernel::call_wide(const Point& point,
                                        const std::optional<Simulated>& simulated, uint8_t poison) {
  if (!simulated) return call(point, {{"run", std::string("exact")}}, widest, {poison});
  return call(point,
              {{"run", std::string("rounded")},
               {"seed", simulated->seed},
               {"gain", simulated->gain},
               {"staged", simulated->is_staged},
               {"breaks_ties", simulated->breaks_ties}},
              widest);
}

HelperResult ReferenceKernel::lifted_or_as_it_is(const Point& point) {
  try {
    HelperResult result = call_wide(point);
    if (told(result, "precisions").empty() || !precisions_.empty()) return result;
    plain(point);
    return call_wide(point);
  } catch (const HelperFailed& failure) {
    const Observation& fault = failure.fault();
    // On the CPU, an original that was written for a GPU would be interpreted, if it ran at all.
    const bool is_displaced = record_.source == "original" && context_.device != kernel_.device;
    if (!is_traced() || is_displaced || point.is_probe || is_exhaustion(fault.kind)) throw;
    record_.kind = "black_box";
    record_.fallback = fmt::format("the {} cannot be traced: {}", record_.source,
                                   split(fault.message, '\n').front());
    return call_wide(point);
  }
}

Tensors ReferenceKernel::truth(const Point& point) {
  HelperResult result = lifted_or_as_it_is(point);
  if (point.is_probe && !told(result, "undefined").empty())
    throw HelperFailed(kernel_, {.message = "it has no defined result there"});
  // An integer that is never written holds no NaN, and would pass for the truth.
  for (const auto& [name, output] : result.outputs) {
    if (point.step.in_sequence() || is_floating(output.dtype()) ||
        !is_all_poison(output, nan_poison) ||
        !is_all_poison(call_wide(point, {}, finite_poison).outputs.at(name), finite_poison))
      continue;
    throw HelperFailed(kernel_, {FindingKind::unwritten_output, "it never writes " + name});
  }
  if (first_) return std::move(result.outputs);
  first_ = point;
  dependence_.emplace(problem_, point.inputs, result.outputs, [this, point](Tensors inputs) {
    // A later step may read far more.
    return point.step.in_sequence()
               ? Tensors()
               : attempt({point.step, point.cut, std::move(inputs), point.params, point.is_probe});
  });
  first_seconds_ = result.usage.seconds;
  for (const double count : numbers_in(told(result, "operations")))
    hints_.operations = static_cast<int64_t>(count);
  hints_.thresholds = numbers_in(told(result, "thresholds"));
  for (const auto& entry : point.inputs)
    hints_.sentinels[entry.first] = numbers_in(told(result, "sentinels." + entry.first));
  return std::move(result.outputs);
}

Tensors ReferenceKernel::attempt(const Point& point, const std::optional<Simulated>& simulated) {
  try {
    return call_wide(point, simulated).outputs;
  } catch (const HelperFailed&) {
    return {};
  }
}

Tensors ReferenceKernel::plain(const Point& point) {
  const auto is_narrow = [](const TensorSpec& spec) {
    return widest(spec.layout.dtype) != spec.layout.dtype;
  };
  if (kernel_.framework.empty() && std::ranges::any_of(problem_.tensors, is_narrow)) return {};
  // NumPy sums narrow floats in their own type, which no kernel would do.
  for (const int least_bits : {kernel_.framework == "torch" ? 16 : 32, 32}) {
    try {
      HelperResult result = call(point, {{"run", std::string("plain")}}, [&](DType dtype) {
        return is_floating(dtype) && bits_of(dtype) < least_bits ? DType::f32 : dtype;
      });
      if (precisions_.empty()) precisions_ = told(result, "precisions");
      Tensors outputs;
      for (const TensorSpec& spec : problem_.tensors) {
        if (spec.is_written())
          outputs[spec.name] = result.outputs.at(spec.name).converted(spec.layout.dtype);
      }
      return outputs;
    } catch (const HelperFailed&) {
      if (least_bits == 32) break;
    }
  }
  return {};
}

Tensors ReferenceKernel::original_at(const Point& point) {
  const Case& one = definition();
  if (!has_original_ || point.cut || point.step.in_sequence() || has_quantized(one.problem) ||
      !traits_of(context_.device).is_host)
    return {};
  const KernelSpec& original = one.original.value();
  Tensors inputs;
  for (const auto& [name, values] : point.inputs) {
    const TensorSpec& spec = problem_.tensor(name);
    inputs[name] = values_for_reference(spec, spec.layout.dtype, values);
  }
  try {
    const HelperResult result =
        call_helper(context_.kernels, context_.helper("witness", original), one.problem.tensors,
                    one.problem.params.with(original.params), inputs);
    return logical_values(one.problem, result.outputs);
  } catch (const HelperFailed&) {
    has_original_ = false;
    return {};
  }
}

std::map<std::string, DirectedValues> ReferenceKernel::run_directed(Point point) {
  point.inputs = with_all_bits(std::move(point.inputs));
  std::map<std::string, DirectedValues> values;
  try {
    // The usual mode comes first, so that no thread is started and no table is kept in another.
    const HelperResult nearest = call_wide(point);
    const auto call_in = [&](int32_t mode) {
      // A series that runs until its sum stops changing may now never end.
      const CallSetting setting{.rounding = mode, .most_seconds = 2 + 100 * nearest.usage.seconds};
      return call(point, {}, widest, setting).outputs;
    };
    const Tensors upward = call_in(FE_UPWARD);
    const Tensors downward = call_in(FE_DOWNWARD);
    for (const TensorSpec& spec : problem_.tensors) {
      if (!spec.is_written() || !is_floating(spec.layout.dtype)) continue;
      values[spec.name] = {nearest.outputs.at(spec.name).values(), upward.at(spec.name).values(),
                           downward.at(spec.name).values()};
    }
    // Other threads keep the usual mode.
    if (nearest.usage.threaded) hints_.shows_all_roundings = false;
  } catch (const HelperFailed&) {
    takes_other_roundings_ = hints_.shows_all_roundings = false;
  }
  return values;
}

std::map<std::string, DirectedValues> ReferenceKernel::directed(const Point& point) {
  // JAX, MLX and a GPU choose their own mode.
  if (!first_ || kernel_.framework == "jax" || kernel_.framework == "mlx" ||
      !traits_of(kernel_.device).is_host)
    return {};
  if (!takes_other_roundings_) {
    // The declared values decide, since a probe may well be that ill-conditioned.
    takes_other_roundings_ = hints_.shows_all_roundings = true;
    for (const auto& output : run_directed(*first_)) {
      if (!differ_by_roundings(output.second))
        takes_other_roundings_ = hints_.shows_all_roundings = false;
    }
  }
  return takes_other_roundings_ == true ? run_directed(point)
                                        : std::map<std::string, DirectedValues>();
}

const Hints& ReferenceKernel::hints() {
  if (dependence_ && !std::exchange(knows_if_elementwise_, true))
    hints_.is_elementwise = dependence_->is_elementwise();
  return hints_;
}

}  // namespace kg
