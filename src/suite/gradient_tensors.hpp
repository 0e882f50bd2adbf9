// Adds the tensors of `"mode": "forward_backward"` to a case: "grad_out", and "grad_NAME" for each
// differentiable input.
#pragma once

#include "suite/source.hpp"

namespace kg {

// Whether an entry of `tensors` describes one that `"mode": "forward_backward"` adds, and so
// declares nothing of its own.
bool names_a_gradient(const CaseSource& source, const TensorSource& entry);

// Settles which of the finished forward tensors are differentiable, and returns the row-major
// tensors to add: the upstream gradients, then the inputs' gradients.
std::vector<TensorSpec> gradient_tensors(const CaseSource& source,
                                         std::vector<TensorSpec>& forward);

// For an entry that names a gradient which this case lacks: throws, unless a sibling may have it.
void check_gradient_may_be_absent(const CaseSource& source, const TensorSource& entry);

}  // namespace kg
