// Makes a case's input tensors: the declared values, and the variations of them that probes and
// timing need.
#pragma once

#include <optional>

#include "exec/kernels.hpp"
#include "exec/shared_inputs.hpp"

namespace kg {

// Every input's values, from its file or its fill.
Tensors declared_inputs(const Problem& problem, uint64_t seed);

// Other draws for the random inputs that probes may rewrite; nothing when there are none.
std::optional<Tensors> redrawn_inputs(const Problem& problem, const Tensors& declared,
                                      uint64_t seed, bool with_integers);

// For values that cannot be drawn again: the first floating input, a few last places smaller. That
// defeats a cache of results, and spares one of packed weights, which seldom come first.
std::optional<Tensors> nudged_inputs(const Problem& problem, const Tensors& declared,
                                     uint64_t seed);

enum class Move : uint8_t { least_step, all_the_way };
// `inputs`, with one element of each tensor moved towards that of `other`.
Tensors with_one_element_moved(const Tensors& inputs, const Tensors& other, Move move,
                               uint64_t seed);

// The values that a tensor of this layout holds after `values` has been written to it. They differ
// where its indices share elements.
Tensor as_held_by(const Layout& layout, const Tensor& values);

// The case's values. `generate` may rewrite them, and `problem` then marks just those that it has
// changed. Constant ones go straight into `shared`, if that is not null, and exist nowhere else.
// Throws HelperFailed.
Tensors case_inputs(const CaseContext& context, Problem& problem, SharedInputs* shared);

// Throws Error if its lengths or indices are out of range, unless a kernel is to make them.
void check_declared_indices(const Case& one);

// The prompt of a decoder case, as i64.
Tensor prompt_of(const Problem& problem, const Tensor& tokens);

// Text that is equal for two cases that give a kernel with these params the same work. Layout and
// weights do not make new work. It is empty if the inputs cannot be made.
std::string digest_of_work(const CaseContext& context, const Params& params);

}  // namespace kg
