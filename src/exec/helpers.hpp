// Calls the untimed kernels that a case may name, such as its reference. They get row-major
// tensors, in workers of their own.
#pragma once

#include <stdexcept>

#include "exec/executor.hpp"
#include "exec/kernels.hpp"

namespace kg {

// One of them did not do its job, so the case cannot be judged as it asks.
class HelperFailed : public std::runtime_error {
 public:
  HelperFailed(const Kernel& kernel, Observation fault);
  const Observation& fault() const { return *fault_; }

 private:
  std::shared_ptr<const Observation> fault_;
};

TensorSpec dense_spec(const std::string& name, Role role, DType dtype, const Shape& shape);

struct HelperResult {
  Tensors outputs;  // copies of what it wrote
  Usage usage;
};

// One call. Throws HelperFailed.
HelperResult call_helper(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> specs,
                         Params params, const Tensors& inputs, const CallSetting& setting = {});

// Clears what padding the outputs have, and has the case's `canonicalize` rewrite them. If that
// cannot make sense of them, the call has a fault.
void canonicalize(const CaseContext& context, const Step& step, const Tensors& inputs,
                  CallResult& result);

}  // namespace kg
