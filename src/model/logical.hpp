// Kernels see tensors as they are stored: codes and scales, or complex numbers. Fills, probes,
// references and budgets see the real numbers that those stand for, which are called logical here.
// A quantised tensor is then one floating tensor, and a complex one has a last axis for its parts.
// Any other is the same both ways.
#pragma once

#include "model/problem.hpp"

namespace kg {

// The tensors that go with a quantised one are named after it, with these endings.
struct QuantizedPart {
  const char* suffix;
  Tensor Quantized::*field;
};
inline constexpr auto quantized_parts =
    std::to_array<QuantizedPart>({{"_scales", &Quantized::scales},
                                  {"_zeros", &Quantized::zeros},
                                  {"_global_scale", &Quantized::global_scale}});

// The dense layout of that part of a quantised tensor; nothing if it has no such part.
std::optional<Layout> layout_of_part(const TensorSpec& spec, const QuantizedPart& part);
Quantized quantized_in(const Tensors& stored, const TensorSpec& spec);
void put_quantized(const Quantized& quantized, const TensorSpec& spec, Tensors& stored);
bool has_quantized(const Problem& problem);

// The type that a kernel may dequantise to, and compute a quantised output in.
DType working_type(std::span<const TensorSpec> tensors, const Params& params);
// For a plain output whose floats have too few bits for a budget of roundings to mean anything. It
// is judged as codes under a scale of 1.
std::optional<Quantization> unscaled_format(const TensorSpec& spec);

TensorSpec logical_spec(const TensorSpec& spec);
Problem logical_problem(const Problem& problem);

// Dequantised values are exact, and so f64 whatever the dtype of their logical spec.
Tensor logical_values(const TensorSpec& spec, const Tensors& stored);
// Of all those that are among `stored`.
Tensors logical_values(const Problem& problem, const Tensors& stored);
// Replaces a tensor among `stored`, and each of its parts whose values the case does not give.
void store_values(const Problem& problem, const TensorSpec& spec, const Tensor& logical,
                  Tensors& stored);

}  // namespace kg
