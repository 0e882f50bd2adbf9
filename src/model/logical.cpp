#include "model/logical.hpp"

#include <algorithm>

namespace kg {

std::optional<Layout> layout_of_part(const TensorSpec& spec, const QuantizedPart& part) {
  const Quantization& format = spec.quantization.value();
  if (part.field == &Quantized::global_scale)
    return format.has_global_scale ? std::optional(Layout::dense(DType::f32, {})) : std::nullopt;
  const bool is_scales = part.field == &Quantized::scales;
  if (!is_scales && !format.zeros) return std::nullopt;
  const Shape shape = format.scales_shape(spec.layout.shape);
  return Layout{is_scales ? format.scales : format.zeros.value(), shape,
                format.is_swizzled ? row_major_strides(shape)
                                   : strides_in_order(shape, spec.layout.storage_order())};
}

Quantized quantized_in(const Tensors& stored, const TensorSpec& spec) {
  Quantized quantized{stored.at(spec.name)};
  for (const QuantizedPart& part : quantized_parts) {
    if (layout_of_part(spec, part)) quantized.*part.field = stored.at(spec.name + part.suffix);
  }
  return quantized;
}

void put_quantized(const Quantized& quantized, const TensorSpec& spec, Tensors& stored) {
  stored[spec.name] = quantized.codes;
  for (const QuantizedPart& part : quantized_parts) {
    if (layout_of_part(spec, part)) stored[spec.name + part.suffix] = quantized.*part.field;
  }
}

bool has_quantized(const Problem& problem) {
  return std::ranges::any_of(problem.tensors,
                             [](const TensorSpec& spec) { return spec.quantization.has_value(); });
}

// That is the case's dtype, or a coarser 16-bit type that an output or a plain matrix has.
DType working_type(std::span<const TensorSpec> tensors, const Params& params) {
  DType type = dtype_param(params);
  if (!is_floating(type) || bits_of(type) < 16) type = DType::f32;
  for (const TensorSpec& spec : tensors) {
    const DType dtype = spec.layout.dtype;
    if ((spec.is_written() || spec.layout.rank() > 1) && bits_of(dtype) == 16 &&
        roundoff(dtype) > roundoff(type))
      type = dtype;
  }
  return type;
}

std::optional<Quantization> unscaled_format(const TensorSpec& spec) {
  const DType dtype = spec.layout.dtype;
  if (spec.role != Role::output || spec.quantization || !spec.part_of.empty() || spec.tolerance ||
      !is_floating(dtype) || !(is_packed(dtype) || dtype == DType::f8e8m0))
    return std::nullopt;
  return Quantization{.codes = dtype, .block = Shape(spec.layout.rank(), 0)};
}

TensorSpec logical_spec(const TensorSpec& spec) {
  TensorSpec logical = spec;
  if (spec.quantization) {
    logical.layout = Layout::dense(spec.quantization->values, spec.layout.shape);
    std::swap(logical.dequantized_from, logical.quantization);
  } else if (is_complex(spec.layout.dtype)) {
    logical.layout = Tensor{spec.layout}.parts().layout;
    logical.holds_complex_parts = true;
    if (!spec.axes.empty()) logical.axes.emplace_back("part");
    if (spec.fill.kind == Fill::Kind::constant)
      logical.fill = Fill::values({spec.fill.numbers[0], 0});
  }
  return logical;
}

Problem logical_problem(const Problem& problem) {
  Problem logical = problem;
  std::erase_if(logical.tensors, [](const TensorSpec& spec) { return !spec.part_of.empty(); });
  for (TensorSpec& spec : logical.tensors) {
    if (std::optional<Quantization> format = unscaled_format(spec)) {
      format->values = working_type(logical.tensors, problem.params);
      spec.quantization = format;
    }
    spec = logical_spec(spec);
  }
  return logical;
}

Tensor logical_values(const TensorSpec& spec, const Tensors& stored) {
  return spec.quantization ? dequantize(*spec.quantization, quantized_in(stored, spec))
                           : stored.at(spec.name).parts();
}

Tensors logical_values(const Problem& problem, const Tensors& stored) {
  Tensors logical;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.part_of.empty() && stored.contains(spec.name))
      logical[spec.name] = logical_values(spec, stored);
  }
  return logical;
}

void store_values(const Problem& problem, const TensorSpec& spec, const Tensor& logical,
                  Tensors& stored) {
  if (spec.quantization) {
    Quantized given;
    for (const QuantizedPart& part : quantized_parts) {
      if (layout_of_part(spec, part) && problem.tensor(spec.name + part.suffix).has_own_values())
        given.*part.field = stored.at(spec.name + part.suffix);
    }
    put_quantized(quantize(*spec.quantization, logical, std::move(given)), spec, stored);
  } else if (is_complex(spec.layout.dtype)) {
    const Tensor whole = complex_from(logical.viewed_as(logical.layout.without_broadcast()));
    stored[spec.name] = whole.broadcast_to(spec.layout.shape);
  } else {
    stored[spec.name] = logical;
  }
}

}  // namespace kg
