#include "oracle/reference_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>
#include <utility>

#include "base/random.hpp"
#include "base/text.hpp"
#include "judge/bits.hpp"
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

int64_t largest_input(const Tensors& inputs) {
  int64_t largest = 0;
  for (const auto& entry : inputs) largest = std::max(largest, entry.second.count());
  return largest;
}

// One weight or scale feeds many elements, and would pass for many terms.
bool is_moved(const Tensor& input, const Tensors& inputs) {
  return input.dtype() == DType::f64 && 16 * input.count() >= largest_input(inputs);
}

}  // namespace

Shape shape_when_cut(const TensorSpec& spec, const Cut& cut) {
  Shape shape = spec.layout.shape;
  if (cut && spec.sample_axis) shape[*spec.sample_axis] = std::ssize(*cut);
  return shape;
}

const Tensor* scales_of(const Problem& problem, const Tensors& results, const std::string& output) {
  const auto found = results.find(output + "_scale");
  return found == results.end() || problem.find(found->first) != nullptr ? nullptr : &found->second;
}

ReferenceKernel::ReferenceKernel(const CaseContext& context, OracleRecord& record)
    : context_(context),
      spec_((record.source == "original" ? definition().original : definition().reference).value()),
      kernel_(context.helper("reference", spec_)),
      record_(record) {
  record_.kind = kernel_.framework == "torch" ? "traced" : "black_box";
}

Point ReferenceKernel::point_at(const Step& step, const Tensors& given, const Cut& cut) const {
  Point point{step, cut};
  for (const TensorSpec& spec : definition().problem.tensors) {
    if (!spec.is_read()) continue;
    const Tensor& whole = given.at(spec.name);
    point.inputs[spec.name] =
        (cut && spec.sample_axis ? take(whole, *spec.sample_axis, *cut) : whole)
            .converted(widest(spec.layout.dtype));
  }
  return point;
}

HelperResult ReferenceKernel::call(const Point& point, const Params& request,
                                   const std::function<DType(DType)>& type_for, uint8_t poison) {
  const Problem& problem = definition().problem;
  std::vector<TensorSpec> specs;
  std::vector<TensorSpec> scales;
  Tensors inputs = point.inputs;
  for (const TensorSpec& spec : problem.tensors) {
    const DType dtype = type_for(spec.layout.dtype);
    const Shape shape = shape_when_cut(spec, point.cut);
    specs.push_back(dense_spec(spec.name, spec.role, dtype, shape));
    specs.back().clobbered = true;  // these copies are its own
    if (spec.is_read() && inputs.at(spec.name).dtype() != dtype)
      inputs[spec.name] = inputs.at(spec.name).converted(dtype);
    if (spec.is_written() && is_floating(dtype) && record_.source == "reference" &&
        problem.find(spec.name + "_scale") == nullptr)
      scales.push_back(dense_spec(spec.name + "_scale", Role::output, DType::f64, shape));
  }
  specs.insert(specs.end(), scales.begin(), scales.end());

  Params params = problem.params.with(spec_.params).with(point.params).with(point.step.params());
  if (is_traced()) {
    const std::optional<DType> storage = storage_of(problem);
    const Params settings{
        {"precisions", precisions_},
        {"storage", std::string(storage ? name_of(*storage) : "")},
        {"accumulate", std::string(accumulate_names[static_cast<size_t>(problem.accumulate)])}};
    for (const auto& [name, value] : settings.with(request)) params["kernelgate." + name] = value;
  }
  // Outside its domain it may never return.
  const auto seconds = point.is_probe ? std::optional(10 + 100 * first_seconds_) : std::nullopt;
  return call_helper(context_.kernels, kernel_, std::move(specs), std::move(params), inputs, poison,
                     seconds);
}

HelperResult ReferenceKernel::call_wide(const Point& point,
                                        const std::optional<Simulated>& simulated, uint8_t poison) {
  if (!simulated) return call(point, {{"run", std::string("exact")}}, widest, poison);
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
    throw HelperFailed(kernel_, {.message = "it makes an integer of what is no number"});
  // An integer that is never written holds no NaN, and would pass for the truth.
  for (const auto& [name, output] : result.outputs) {
    if (point.step.in_sequence() || is_floating(output.dtype()) ||
        !is_all_poison(output, nan_poison) ||
        !is_all_poison(call_wide(point, {}, finite_poison).outputs.at(name), finite_poison))
      continue;
    throw HelperFailed(kernel_, {FindingKind::unwritten_output, "it never writes " + name});
  }
  if (first_) return std::move(result.outputs);
  first_.emplace(point, result.outputs);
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
  if (kernel_.framework.empty() && std::ranges::any_of(definition().problem.tensors, is_narrow))
    return {};
  // NumPy sums narrow floats in their own type, which no kernel would do.
  for (const int64_t least_size : {kernel_.framework == "torch" ? 2 : 4, 4}) {
    try {
      HelperResult result = call(point, {{"run", std::string("plain")}}, [&](DType dtype) {
        return is_floating(dtype) && size_of(dtype) < least_size ? DType::f32 : dtype;
      });
      if (precisions_.empty()) precisions_ = told(result, "precisions");
      Tensors outputs;
      for (const TensorSpec& spec : definition().problem.tensors) {
        if (spec.is_written())
          outputs[spec.name] = result.outputs.at(spec.name).converted(spec.layout.dtype);
      }
      return outputs;
    } catch (const HelperFailed&) {
      if (least_size == 4) break;
    }
  }
  return {};
}

// Of each output's elements, when this share of the inputs does. Empty if that cannot be told.
std::map<std::string, double> ReferenceKernel::shares_that_move(double share) {
  if (!first_ || first_->first.step.in_sequence()) return {};  // a later step may read far more
  Point moved = first_->first;
  Random random(0);
  for (auto& [name, tensor] : moved.inputs) {
    if (!is_moved(tensor, moved.inputs)) continue;
    std::vector<double> values = tensor.values();
    for (double& value : values) value *= random.uniform() < share ? 1 - 0x1p-7 : 1;
    tensor = Tensor::from_values(DType::f64, tensor.shape(), values);
  }
  std::map<std::string, double> shares;
  for (const auto& [name, after] : attempt(moved)) {
    const std::vector<double> was = first_->second.at(name).values();
    const std::vector<double> now = after.values();
    double changed = 0;
    double live = 0;
    for (size_t i = 0; i < now.size(); ++i) {
      changed += std::abs(now[i] - was[i]) > 0 ? 1 : 0;
      live += std::abs(was[i]) > 0 ? 1 : 0;
    }
    shares[name] = live > 0 ? changed / live : 1;
  }
  return shares;
}

const Hints& ReferenceKernel::hints() {
  if (!first_ || std::exchange(knows_if_elementwise_, true)) return hints_;
  const std::vector<TensorSpec>& tensors = definition().problem.tensors;
  const auto is_whole = [&](const TensorSpec& spec) {
    return !spec.is_written() || element_count(shape_when_cut(spec, first_->first.cut)) >=
                                     largest_input(first_->first.inputs);
  };
  if (!std::ranges::all_of(tensors, is_whole)) return hints_;
  const std::map<std::string, double> shares = shares_that_move(1.0 / 8);
  // Each element then hangs on one element of each input, and not on its neighbours too.
  const auto inputs = std::ranges::count_if(first_->first.inputs, [&](const auto& input) {
    return is_moved(input.second, first_->first.inputs);
  });
  const double most = 1 - std::pow(7.0 / 8, static_cast<double>(inputs) + 0.7);
  hints_.is_elementwise = !shares.empty() && std::ranges::all_of(tensors, [&](const auto& spec) {
    return !spec.is_written() || shares.at(spec.name) < most;
  });
  return hints_;
}

double ReferenceKernel::terms_in(const TensorSpec& output) {
  const Problem& problem = definition().problem;
  // An element of n terms keeps still with a chance of exp(-n share).
  for (int round = 1; terms_.empty() || round > 1; ++round) {
    const double share = std::pow(8.0, -round);
    const std::map<std::string, double> shares = shares_that_move(share);
    bool goes_on = false;
    for (const TensorSpec& spec : problem.tensors) {
      if (!spec.is_written()) continue;
      const double most = most_terms(problem, spec);
      double& terms = terms_[spec.name];
      // Among a few elements, or with integers for terms, chance would decide.
      const bool is_told =
          !shares.empty() && spec.layout.count() >= 32 && (shares.at(spec.name) > 0 || round > 1);
      const double moved = is_told ? std::min(shares.at(spec.name), 0.95) : 0;
      terms = is_told ? std::clamp(-2 * std::log1p(-moved) / share, terms, most) : most;
      goes_on = goes_on || (moved > 0.4 && terms < most);
    }
    if (!goes_on) break;
  }
  return std::max(1.0, terms_.at(output.name));
}

}  // namespace kg
