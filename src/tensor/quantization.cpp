#include "tensor/quantization.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/memory.hpp"
#include "base/parallel.hpp"
#include "tensor/convert.hpp"

namespace kg {
namespace {

// A tile holds four scales of each of 128 rows. Rows that are 32 apart lie side by side.
constexpr int64_t tile_rows = 128;
constexpr int64_t tile_columns = 4;
constexpr int64_t row_group = 32;

// Its rows are the axis that blocks do not run along, so the last two axes may change places.
bool is_transposed_in_tiles(const Quantization& format) { return format.block.back() == 1; }

// Where each block's scale lies among swizzled ones.
std::vector<int64_t> swizzled_places(const Quantization& format, const Shape& shape) {
  const Shape grid = format.grid(shape);
  const Shape padded = format.scales_shape(shape);
  const int64_t height = grid.rbegin()[1];
  const int64_t width = grid.back();
  std::vector<int64_t> places(element_count(grid));
  for (int64_t block = 0; block < std::ssize(places); ++block) {
    int64_t row = block / width % height;
    int64_t column = block % width;
    if (is_transposed_in_tiles(format)) std::swap(row, column);
    const int64_t matrix = block / (height * width);
    const int64_t band = matrix * padded.rbegin()[1] + row / tile_rows * tile_rows;
    const int64_t line = row % row_group * (tile_rows / row_group) + row % tile_rows / row_group;
    places[block] = band * padded.back() + column / tile_columns * tile_columns * tile_rows +
                    line * tile_columns + column % tile_columns;
  }
  return places;
}

double rounded(DType dtype, double value) {
  if (is_integer(dtype)) value = std::nearbyint(value);
  round_to(dtype, std::span(&value, 1));
  return value;
}

double global_scale_of(const Quantized& stored) {
  return stored.global_scale.data != nullptr ? stored.global_scale.at(0) : 1;
}

class ScaleChooser {
 public:
  ScaleChooser(const Quantization& format, const Tensor& values, const Quantized& given)
      : format_(format), ranges_(ranges_by_block(format, values)) {
    if (given.zeros.data != nullptr) zeros_ = given.zeros.values();
  }

  // The largest block then gets the largest scale.
  double global_scale() const {
    double most = 0;
    for (size_t block = 0; block < ranges_.size(); ++block) most = std::max(most, step_of(block));
    return most > 0 ? std::max(most / info(format_.scales).largest, 0x1p-100) : 1;
  }

  std::vector<double> scales(double global_scale) const {
    const DTypeInfo& type = info(format_.scales);
    std::vector<double> scales(ranges_.size());
    for (size_t block = 0; block < scales.size(); ++block) {
      double scale = step_of(block) / global_scale;
      // Some kernels divide by a scale, so that of a block of zeros is not vanishingly small.
      if (scale == 0 && format_.scales != DType::f8e8m0) scale = 0x1p-20;
      scale = std::clamp(scale, std::ldexp(1.0, type.min_exponent), type.largest);
      // A slot that is not in use may hold anything.
      scales[block] = ranges_[block].first > ranges_[block].second ? NAN : scale;
    }
    return scales;
  }

  std::vector<double> zeros(std::span<const double> scales, double global_scale) const {
    std::vector<double> zeros(ranges_.size());
    for (size_t block = 0; block < zeros.size(); ++block) {
      const double below = std::min(ranges_[block].first, 0.0) / (scales[block] * global_scale);
      const double zero = format_.least_code() - (std::isnan(below) ? 0 : below);
      zeros[block] = rounded(format_.zeros.value(),
                             std::clamp(zero, format_.least_code(), format_.largest_code()));
    }
    return zeros;
  }

 private:
  // The scale that a block would get if any number could be one.
  double step_of(size_t block) const {
    const double below = std::max(-ranges_[block].first, 0.0);
    const double above = std::max(ranges_[block].second, 0.0);
    const double size = std::max(below, above);
    const double least = format_.least_code();
    const double largest = format_.largest_code();
    if (size == 0) return 0;
    const bool is_affine = format_.zeros && zeros_.empty();
    const double zero = zeros_.empty() ? 0 : zeros_[block];
    const bool is_centred = std::abs(2 * zero - least - largest) <= 1;
    const double step = is_affine    ? static_cast<float>(below + above) / (largest - least)
                        : is_centred ? size / ((largest - least) / 2)
                                     : std::max(zero > least ? below / (zero - least) : 0,
                                                zero < largest ? above / (largest - zero) : 0);
    if (format_.scales != DType::f8e8m0) return step;
    // The OCP's rule rounds the exponent of the block's largest value down, and so may clip it. It
    // has no zero points, so with those the scale is rounded up instead.
    if (format_.zeros) return std::exp2(std::ceil(std::log2(step)));
    return std::ldexp(1.0, std::ilogb(size) - std::ilogb(largest));
  }

  const Quantization& format_;
  std::vector<std::pair<double, double>> ranges_;
  std::vector<double> zeros_;  // if they are given
};

void choose_factors(const Quantization& format, const Tensor& values, Quantized& stored) {
  const Shape& shape = values.shape();
  const ScaleChooser chooser(format, values, stored);
  if (format.has_global_scale && stored.global_scale.data == nullptr)
    stored.global_scale = Tensor::from_values(DType::f32, {}, std::array{chooser.global_scale()});
  const double global_scale = global_scale_of(stored);
  if (stored.scales.data == nullptr)
    stored.scales = stored_scales(format, shape, chooser.scales(global_scale));
  if (format.zeros && stored.zeros.data == nullptr) {
    stored.zeros = Tensor::from_values(
        *format.zeros, format.grid(shape),
        chooser.zeros(scales_by_block(format, shape, stored.scales), global_scale));
  }
}

}  // namespace

int64_t Quantization::block_length(const Shape& shape, size_t axis) const {
  return block[axis] > 0 ? block[axis] : std::max<int64_t>(shape[axis], 1);
}

Shape Quantization::grid(const Shape& shape) const {
  Shape counts(shape.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (block[axis] > 0) counts[axis] = (shape[axis] + block[axis] - 1) / block[axis];
  }
  return counts;
}

Shape Quantization::scales_shape(const Shape& shape) const {
  Shape counts = grid(shape);
  if (!is_swizzled) return counts;
  int64_t& rows = counts.rbegin()[1];
  if (is_transposed_in_tiles(*this)) std::swap(rows, counts.back());
  rows = round_up(rows, tile_rows);
  counts.back() = round_up(counts.back(), tile_columns);
  return counts;
}

double Quantization::least_code() const {
  return has_narrow_range ? -largest_code() : lowest(codes);
}

bool Quantization::is_exact_in(DType dtype) const {
  const int code_digits = is_floating(codes) ? info(codes).mantissa_bits + 1 : bits_of(codes);
  const int scale_digits = scales == DType::f8e8m0 ? 0 : info(scales).mantissa_bits + 1;
  return !has_global_scale && !(zeros && is_floating(*zeros)) &&
         code_digits + scale_digits <= info(dtype).mantissa_bits + 1;
}

std::vector<double> scales_by_block(const Quantization& format, const Shape& shape,
                                    const Tensor& scales) {
  std::vector<double> stored = scales.values();
  if (!format.is_swizzled) return stored;
  std::vector<double> by_block;
  for (const int64_t place : swizzled_places(format, shape)) by_block.push_back(stored[place]);
  return by_block;
}

Tensor stored_scales(const Quantization& format, const Shape& shape,
                     std::span<const double> by_block) {
  const Shape stored_shape = format.scales_shape(shape);
  if (!format.is_swizzled) return Tensor::from_values(format.scales, stored_shape, by_block);
  // The padding has no bit set.
  std::vector<double> stored(element_count(stored_shape), std::max(0.0, lowest(format.scales)));
  const std::vector<int64_t> places = swizzled_places(format, shape);
  for (size_t block = 0; block < places.size(); ++block) stored[places[block]] = by_block[block];
  return Tensor::from_values(format.scales, stored_shape, stored);
}

BlockFactors::BlockFactors(const Quantization& format, const Quantized& stored)
    : scales(scales_by_block(format, stored.codes.shape(), stored.scales)),
      zeros(format.zeros ? stored.zeros.values() : std::vector<double>(scales.size())),
      global_scale(global_scale_of(stored)) {}

void for_each_in_blocks(const Quantization& format, const Tensor& tensor, Threads threads,
                        const VisitRun& visit) {
  constexpr int64_t run = 2048;
  const Shape& shape = tensor.shape();
  const Shape steps = row_major_strides(format.grid(shape));
  const int64_t width = shape.empty() ? 1 : shape.back();
  const int64_t length = shape.empty() ? 1 : format.block_length(shape, shape.size() - 1);
  const auto find_blocks = [&](int64_t position, std::span<int64_t> blocks) {
    for (size_t i = 0; i < blocks.size();) {
      const Shape index = unravel(position + static_cast<int64_t>(i), shape);
      int64_t block = 0;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        block += index[axis] / format.block_length(shape, axis) * steps[axis];
      int64_t column = shape.empty() ? 0 : index.back();
      for (int64_t left = length - column % length; column < width && i < blocks.size(); ++column) {
        blocks[i++] = block;
        if (--left == 0) std::tie(left, block) = std::pair(length, block + 1);
      }
    }
  };
  const int64_t share = threads == Threads::all ? 64 * run : std::max<int64_t>(tensor.count(), 1);
  parallel_for(tensor.count(), share, [&](int64_t begin, int64_t end) {
    std::array<double, run> elements;
    std::array<int64_t, run> blocks;
    for (int64_t at = begin; at < end; at += run) {
      const auto count = static_cast<size_t>(std::min(run, end - at));
      tensor.read(at, std::span(elements).first(count));
      find_blocks(at, std::span(blocks).first(count));
      visit(at, std::span(elements).first(count), std::span(blocks).first(count));
    }
  });
}

std::vector<std::pair<double, double>> ranges_by_block(const Quantization& format,
                                                       const Tensor& tensor) {
  // A block of an empty axis counts as zeros.
  const double none = tensor.count() > 0 ? INFINITY : 0;
  std::vector ranges(element_count(format.grid(tensor.shape())), std::pair(none, -none));
  for_each_in_blocks(format, tensor, Threads::one, [&](int64_t, auto elements, auto blocks) {
    for (size_t i = 0; i < elements.size(); ++i) {
      if (!std::isfinite(elements[i])) continue;
      auto& [least, most] = ranges[blocks[i]];
      least = std::min(least, elements[i]);
      most = std::max(most, elements[i]);
    }
  });
  return ranges;
}

// Codes saturate, and a chosen scale stays a normal number. The tests hold both to torchao's bits.
Quantized quantize(const Quantization& format, const Tensor& values, Quantized given) {
  Quantized stored = std::move(given);
  choose_factors(format, values, stored);
  stored.codes = Tensor::allocate(format.codes, values.shape());
  const BlockFactors factors(format, stored);
  // In f32, as other quantisers work, which decides the ties.
  std::vector<float> reciprocals(factors.scales.size());
  std::ranges::transform(factors.scales, reciprocals.begin(), [&](double scale) {
    return static_cast<float>(static_cast<float>(1 / factors.global_scale) / scale);
  });
  const double least = format.least_code();
  const double largest = format.largest_code();
  const bool is_whole = is_integer(format.codes);
  const bool adds_zero_last = format.zeros && is_integer(*format.zeros);
  for_each_in_blocks(format, values, Threads::all, [&](int64_t at, auto elements, auto blocks) {
    for (size_t i = 0; i < elements.size(); ++i) {
      double& code = elements[i];
      if (code != 0) code = static_cast<float>(code * reciprocals[blocks[i]]);
      if (adds_zero_last) code = std::nearbyint(code);
      if (is_whole) code = std::nearbyint(code + factors.zeros[blocks[i]]);
      code = std::clamp(code, least, largest);
    }
    stored.codes.write(at, elements);
  });
  return stored;
}

Tensor dequantize(const Quantization& format, const Quantized& stored) {
  const BlockFactors factors(format, stored);
  Tensor values = Tensor::allocate(DType::f64, stored.codes.shape());
  for_each_in_blocks(format, stored.codes, Threads::all, [&](int64_t at, auto codes, auto blocks) {
    for (size_t i = 0; i < codes.size(); ++i) {
      codes[i] =
          (codes[i] - factors.zeros[blocks[i]]) * factors.scales[blocks[i]] * factors.global_scale;
    }
    values.write(at, codes);
  });
  return values;
}

}  // namespace kg
