#include "exec/helpers.hpp"

#include "exec/live_executor.hpp"

namespace kg {

HelperFailed::HelperFailed(const Kernel& kernel, Observation fault)
    : std::runtime_error(
          fmt::format("the {} kernel {} failed: {}", kernel.role, kernel.spec.text, fault.message)),
      fault_(std::make_shared<Observation>(std::move(fault))) {}

TensorSpec dense_spec(const std::string& name, Role role, DType dtype, const Shape& shape) {
  return {.name = name, .role = role, .layout = Layout::dense(dtype, shape)};
}

HelperResult call_helper(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> specs,
                         Params params, const Tensors& inputs, const CallSetting& setting) {
  LiveExecutor helper(kernels, kernel, std::move(specs), std::move(params));
  const CallResult result = helper.call({}, inputs, setting);
  if (!result.is_clean()) throw HelperFailed(kernel, result.faults.front());
  return {clone_all(result.outputs), helper.usage()};
}

void canonicalize(const CaseContext& context, const Step& step, const Tensors& inputs,
                  CallResult& result) {
  const Case& one = context.definition;
  if (!result.returned || !one.canonicalize) return;
  std::vector<TensorSpec> specs;
  Tensors values = result.outputs;
  for (const TensorSpec& spec : one.problem.tensors) {
    specs.push_back(dense_spec(spec.name, spec.is_written() ? Role::inout : Role::input,
                               spec.layout.dtype, spec.layout.shape));
    if (!spec.is_written()) values[spec.name] = inputs.at(spec.name);
  }
  try {
    result.outputs =
        call_helper(context.kernels, context.helper("canonicalize", *one.canonicalize),
                    std::move(specs),
                    one.problem.params.with(one.canonicalize->params).with(step.params()), values)
            .outputs;
  } catch (const HelperFailed& failure) {
    result.returned = false;
    result.faults.push_back({.message = std::string("on its outputs, ") + failure.what()});
  }
}

}  // namespace kg
