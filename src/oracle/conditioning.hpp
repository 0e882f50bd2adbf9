#pragma once

#include <functional>

#include "model/problem.hpp"
#include "tensor/tensor.hpp"

namespace kg {

// A few sums say little about the size of their terms, since each may have cancelled by chance. For
// such outputs this fills the NAME_scale that a custom reference left unset in `results`, from how
// far they move when `inputs` are jittered. It does the same for gradients that have cancelled.
// `reference` gives nothing if it refuses changed inputs.
void estimate_missing_scales(const Problem& problem, const Tensors& inputs, Tensors& results,
                             const std::function<Tensors(const Tensors&)>& reference);

}  // namespace kg
