// Converts tensors to and from narrow codes, which have a scale for each block of elements:
//   value = (code - zero point) * scale * global scale
#pragma once

#include "tensor/tensor.hpp"

namespace kg {

struct Quantization {
  DType codes = DType::i8;
  DType scales = DType::f32;
  std::optional<DType> zeros;
  DType values = DType::f32;  // what a kernel may round the values to while it works on them
  Shape block;                // its length on each axis of the tensor; 0 for all of that axis
  bool is_swizzled = false;   // the scales lie in the tiles that Blackwell's tensor cores read
  bool has_global_scale = false;
  bool has_narrow_range = false;  // signed integer codes leave out their least value

  int64_t block_length(const Shape& shape, size_t axis) const;
  // How many blocks a tensor of this shape has along each axis. The last may be partial.
  Shape grid(const Shape& shape) const;
  // The same, unless they are swizzled.
  Shape scales_shape(const Shape& shape) const;

  double least_code() const;
  double largest_code() const { return info(codes).largest; }
  // Whether a value keeps all of its digits in this floating type.
  bool is_exact_in(DType dtype) const;
};

// One tensor as kernels see it. A part that it lacks has no data.
struct Quantized {
  Tensor codes;
  Tensor scales;
  Tensor zeros;
  Tensor global_scale;
};

// Rounds to the nearest code. It keeps the parts that are `given`, and chooses the others as is
// usual: a power of two by the OCP's rule, and any other scale so that each block fills the range.
Quantized quantize(const Quantization& format, const Tensor& values, Quantized given = {});
// As f64.
Tensor dequantize(const Quantization& format, const Quantized& stored);

// Between the scales as they are stored, and one for each block in row-major order.
std::vector<double> scales_by_block(const Quantization& format, const Shape& shape,
                                    const Tensor& scales);
Tensor stored_scales(const Quantization& format, const Shape& shape,
                     std::span<const double> by_block);

// What turns each block's codes into values.
struct BlockFactors {
  BlockFactors(const Quantization& format, const Quantized& stored);

  std::vector<double> scales;
  std::vector<double> zeros;
  double global_scale;
};

// Calls visit(position, elements, blocks) for runs of a tensor's elements, with the block of each.
// The elements are a copy. Runs start on whole bytes, so they can be written in parallel.
using VisitRun = std::function<void(int64_t, std::span<double>, std::span<const int64_t>)>;
enum class Threads : uint8_t { one, all };
void for_each_in_blocks(const Quantization& format, const Tensor& tensor, Threads threads,
                        const VisitRun& visit);

// The least and the largest finite element of each block; infinities for one that has none.
std::vector<std::pair<double, double>> ranges_by_block(const Quantization& format,
                                                       const Tensor& tensor);

}  // namespace kg
