#include "exec/helpers.hpp"

#include "exec/live_executor.hpp"
#include "exec/oracle_cache.hpp"
#include "judge/bits.hpp"

namespace kg {

namespace {

std::string key_of(const Kernel& kernel, std::span<const TensorSpec> specs, const Params& params,
                   const Tensors& inputs, const CallSetting& setting) {
  std::string key = fmt::format("{} {} {} {} {}", fmt::ptr(&kernel), to_string(params),
                                setting.poison, setting.rounding.value_or(-1), digest_of(inputs));
  for (const TensorSpec& spec : specs)
    key += fmt::format(" {} {} {}", spec.name, name_of(spec.layout.dtype),
                       to_string(spec.layout.shape));
  return key;
}

// A kernel may leave the padding of swizzled scales as it finds it.
void clear_padding(const Problem& problem, Tensors& outputs) {
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.quantization || !spec.quantization->is_swizzled) continue;
    const auto scales = outputs.find(spec.name + "_scales");
    if (scales == outputs.end()) continue;
    const Shape& shape = spec.layout.shape;
    scales->second = stored_scales(*spec.quantization, shape,
                                   scales_by_block(*spec.quantization, shape, scales->second));
  }
}

HelperResult copy_of(const HelperResult& result) {
  return {clone_all(result.outputs), result.usage};
}

}  // namespace

HelperFailed::HelperFailed(const Kernel& kernel, Observation fault)
    : std::runtime_error(
          fmt::format("the {} kernel {} failed: {}", kernel.role, kernel.spec.text, fault.message)),
      fault_(std::make_shared<Observation>(std::move(fault))) {}

TensorSpec dense_spec(const std::string& name, Role role, DType dtype, const Shape& shape) {
  return {.name = name, .role = role, .layout = Layout::dense(dtype, shape)};
}

HelperResult call_helper(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> specs,
                         Params params, const Tensors& inputs, const CallSetting& setting) {
  OracleCache* cache = kernel.role == "canonicalize" ? nullptr : kernels.oracle_cache();
  const std::string key = cache != nullptr ? key_of(kernel, specs, params, inputs, setting) : "";
  if (cache != nullptr && cache->calls.contains(key)) return copy_of(cache->calls.at(key));

  LiveExecutor helper(kernels, kernel, std::move(specs), std::move(params));
  const CallResult call = helper.call({}, inputs, setting);
  if (!call.is_clean()) throw HelperFailed(kernel, call.faults.front());
  const HelperResult result{call.outputs, helper.usage()};
  int64_t bytes = 0;
  for (const auto& output : result.outputs) bytes += output.second.layout.bytes();
  if (cache != nullptr && cache->takes(bytes)) cache->calls[key] = copy_of(result);
  return copy_of(result);
}

void canonicalize(const CaseContext& context, const Step& step, const Tensors& inputs,
                  CallResult& result) {
  const Case& one = context.definition;
  if (!result.returned) return;
  clear_padding(one.problem, result.outputs);
  if (!one.canonicalize) return;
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
