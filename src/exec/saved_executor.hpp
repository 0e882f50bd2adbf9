// Lets `verify` run the usual checks on a saved case, with stored outputs in place of kernels.
#pragma once

#include "exec/saved_case.hpp"
#include "exec/sides.hpp"

namespace kg {

// The tensors that `wanted` picks, in their logical shapes. Throws Error when one does not fit.
Tensors fitted(const Problem& problem, bool (TensorSpec::*wanted)() const, std::string_view group,
               const Tensors& saved);

// Executors that give what --save kept, and run no kernel. Both arguments must outlive them.
Sides saved_sides(const Case& one, SavedCase& saved);

}  // namespace kg
