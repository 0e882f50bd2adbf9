#include "run/assistants.hpp"

#include <fmt/format.h>

#include "oracle/conditioning.hpp"
#include "oracle/inputs.hpp"

namespace kg {
namespace {

TensorSpec dense_spec(const std::string& name, Role role, DType dtype, const Shape& shape) {
  return {.name = name, .role = role, .layout = Layout::dense(dtype, shape)};
}

// One call, with copies of what it wrote.
Tensors call_once(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> specs,
                  Params params, const Tensors& inputs) {
  Side side(kernels, kernel, std::move(specs), std::move(params));
  const CallResult result = side.call(inputs);
  if (!result.is_clean()) throw AssistantFailed(kernel, result);
  return clone_all(result.outputs);
}

// The listed indices of one axis.
Tensor take(const Tensor& tensor, int axis, const std::vector<int64_t>& indices) {
  Shape shape = tensor.shape();
  shape[axis] = std::ssize(indices);
  Tensor taken = Tensor::allocate(tensor.dtype(), shape);
  const auto slice = [axis](Tensor whole, int64_t index) {
    whole.data += index * whole.layout.strides[axis] * size_of(whole.dtype());
    whole.layout.shape[axis] = 1;
    return whole;
  };
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    copy(slice(tensor, indices[i]), slice(taken, i));
  return taken;
}

class ReferenceKernel {
 public:
  ReferenceKernel(Kernels& kernels, const Case& one, const std::string& device, Tensors inputs)
      : kernels_(kernels),
        kernel_(assistant_kernel(kernels, "reference", one.reference.value(), device)),
        problem_(one.problem),
        params_(one.problem.params.with(one.reference->params)),
        inputs_(std::move(inputs)) {}

  Tensors operator()(const Cut& cut) const {
    std::vector<TensorSpec> specs;
    std::vector<TensorSpec> scales;
    Tensors inputs;
    for (const TensorSpec& spec : problem_.tensors) {
      const bool floating = is_floating(spec.layout.dtype);
      const DType dtype = floating ? DType::f64 : spec.layout.dtype;
      const bool is_cut = cut && spec.sample_axis;
      const Shape shape = shape_when_cut(spec, cut);
      specs.push_back(dense_spec(spec.name, spec.role, dtype, shape));
      specs.back().clobbered = true;  // these copies are its own
      if (spec.is_read()) {
        const Tensor& whole = inputs_.at(spec.name);
        inputs[spec.name] =
            (is_cut ? take(whole, *spec.sample_axis, *cut) : whole).converted(dtype);
      }
      if (spec.is_written() && floating && problem_.find(spec.name + "_scale") == nullptr) {
        scales.push_back(dense_spec(spec.name + "_scale", Role::output, dtype, shape));
      }
    }
    specs.insert(specs.end(), scales.begin(), scales.end());
    Tensors results = call_once(kernels_, kernel_, specs, params_, inputs);
    estimate_missing_scales(problem_, inputs, results, [&](const Tensors& jittered) {
      try {
        return call_once(kernels_, kernel_, specs, params_, jittered);
      } catch (const AssistantFailed&) {  // it checks some property of its inputs exactly
        return Tensors();
      }
    });
    return results;
  }

 private:
  Kernels& kernels_;
  const Kernel& kernel_;
  const Problem& problem_;
  Params params_;
  Tensors inputs_;
};

}  // namespace

AssistantFailed::AssistantFailed(const Kernel& kernel, const CallResult& result)
    : std::runtime_error(fmt::format("the {} kernel {} failed: {}", kernel.role, kernel.spec.text,
                                     result.faults.front().message)),
      too_costly(result.unsupported || result.faults.front().kind == FindingKind::timeout ||
                 result.faults.front().kind == FindingKind::out_of_memory) {}

const Kernel& assistant_kernel(Kernels& kernels, std::string_view role, const KernelSpec& spec,
                               const std::string& device) {
  const std::string named(role);
  const std::string runs_on = needs_cuda(spec) ? device : "cpu";
  return kernels.get(named, spec, runs_on);
}

void generate_inputs(Kernels& kernels, const Case& one, const std::string& device, Problem& problem,
                     Tensors& inputs) {
  std::vector<TensorSpec> specs;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_read())
      specs.push_back(dense_spec(spec.name, spec.file ? Role::input : Role::inout,
                                 spec.layout.dtype, spec.layout.shape));
  }
  Params params = problem.params.with(one.generate.value().params);
  params["seed"] = static_cast<int64_t>(one.seed);
  const Kernel& kernel = assistant_kernel(kernels, "generate", *one.generate, device);
  const Tensors generated = call_once(kernels, kernel, std::move(specs), std::move(params), inputs);
  for (TensorSpec& spec : problem.tensors) {
    const auto found = generated.find(spec.name);
    spec.generated = found != generated.end() && !same_bits(found->second, inputs.at(spec.name));
    if (spec.generated) inputs[spec.name] = as_held_by(spec.layout, found->second);
  }
}

Tensors canonicalized(Kernels& kernels, const Case& one, const std::string& device,
                      const Tensors& inputs, const Tensors& outputs) {
  std::vector<TensorSpec> specs;
  Tensors values = outputs;
  for (const TensorSpec& spec : one.problem.tensors) {
    specs.push_back(dense_spec(spec.name, spec.is_written() ? Role::inout : Role::input,
                               spec.layout.dtype, spec.layout.shape));
    if (!spec.is_written()) values[spec.name] = inputs.at(spec.name);
  }
  const Kernel& kernel =
      assistant_kernel(kernels, "canonicalize", one.canonicalize.value(), device);
  return call_once(kernels, kernel, std::move(specs),
                   one.problem.params.with(one.canonicalize->params), values);
}

ReferenceValues reference_kernel(Kernels& kernels, const Case& one, const std::string& device,
                                 Tensors inputs) {
  return ReferenceKernel(kernels, one, device, std::move(inputs));
}

}  // namespace kg
