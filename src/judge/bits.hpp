// Finds what the bytes of outputs show with no reference: elements that were never written, and
// differences between calls.
#pragma once

#include "model/evidence.hpp"
#include "model/problem.hpp"
#include "tensor/tensor.hpp"

namespace kg {

// Elements that hold the poison after both of two calls with different poisons.
std::optional<Observation> unwritten_elements(const Problem& problem, const Tensors& first,
                                              uint8_t first_poison, const Tensors& second,
                                              uint8_t second_poison);

// Whether any element of a pure output still holds the poison.
bool holds_poison(const Problem& problem, const Tensors& outputs, uint8_t poison);

// Whether it has elements, and all of them hold the poison.
bool is_all_poison(const Tensor& tensor, uint8_t poison);
// Where two results that should be equal bit for bit differ.
std::string describe_difference(const Problem& problem, const Tensors& first,
                                const Tensors& second);
// Tells a result from others without keeping it.
std::string digest_of(const Tensors& outputs);

}  // namespace kg
