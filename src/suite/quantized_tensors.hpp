// Reads a tensor entry's "quantized", and adds the tensors of scales and zero points that go with
// it.
#pragma once

#include "suite/source.hpp"

namespace kg {

// The format that an entry names, with no block yet; nothing for a plain tensor. `codes` is the
// entry's dtype, if it has one.
std::optional<Quantization> read_format(const TensorSource& entry, std::optional<DType> codes,
                                        const Params& params);
// Sets the block, once the shape is final.
void read_block(TensorSpec& spec, const TensorSource& entry, const Op& op, const Params& params);

// With their default layouts and roles.
std::vector<TensorSpec> parts_of(const TensorSpec& spec);
// Whether an entry is for a part of another one, or would be if that were quantised.
bool names_a_part(const CaseSource& source, const TensorSource& entry, const Params& params);

// What tells a kernel the layout of the blocks: NAME_block, such as "1x32", and NAME_layout.
Params block_params(std::span<const TensorSpec> tensors);

}  // namespace kg
