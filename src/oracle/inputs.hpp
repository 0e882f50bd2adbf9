#pragma once

#include <optional>

#include "model/problem.hpp"

namespace kg {

// Every input's values, from its file or its fill.
Tensors declared_inputs(const Problem& problem, uint64_t seed);

// Other draws for the random inputs that probes may rewrite; nothing when there are none.
std::optional<Tensors> redrawn_inputs(const Problem& problem, const Tensors& declared,
                                      uint64_t seed);

// The values that a tensor of this layout holds after `values` has been written to it. They differ
// where its indices share elements.
Tensor as_held_by(const Layout& layout, const Tensor& values);

Tensors clone_all(const Tensors& tensors);
bool all_same_bits(const Tensors& a, const Tensors& b);

}  // namespace kg
