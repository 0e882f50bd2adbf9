#include "oracle/quantized_probes.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "model/logical.hpp"
#include "oracle/domain.hpp"

namespace kg {
namespace {

// An input's own, or else that of an output of its shape, whose blocks it may well feed.
const Quantization* blocks_for(const Problem& problem, const TensorSpec& input) {
  if (input.dequantized_from) return &*input.dequantized_from;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_written() && spec.dequantized_from &&
        spec.layout.shape == input.layout.without_broadcast().shape)
      return &*spec.dequantized_from;
  }
  return nullptr;
}

// Gives the factor for a block's values from its index, and how many blocks each axis has.
using BlockFactor = std::function<double(const Shape& index, const Shape& grid)>;

Change by_block(const Quantization& format, const BlockFactor& factor) {
  return [=](std::vector<double>& values, const Shape& shape) {
    const Shape grid = format.grid(shape);
    std::vector<double> factors(element_count(grid));
    for (int64_t block = 0; block < std::ssize(factors); ++block)
      factors[block] = factor(unravel(block, grid), grid);
    const Tensor view{Layout::dense(DType::f64, shape),
                      reinterpret_cast<std::byte*>(values.data())};
    for_each_in_blocks(format, view, Threads::all, [&](int64_t at, auto /*values*/, auto blocks) {
      for (size_t i = 0; i < blocks.size(); ++i) values[at + i] *= factors[blocks[i]];
    });
  };
}

int64_t sum_of(const Shape& index) { return std::reduce(index.begin(), index.end()); }

bool has_partial_block(const Quantization& format, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] % format.block_length(shape, axis) != 0) return true;
  }
  return false;
}

// Gives an input's codes from its place among the quantised ones.
using CodeFill = std::function<Fill(const Quantization&, size_t place)>;

Fill any_code(const Quantization& format, size_t /*place*/) {
  return {Fill::Kind::every, {format.least_code(), format.largest_code()}};
}

// A quantiser keeps a scale of 8 bits normal, and a checkpoint need not.
Tensor with_subnormal_scales(const Quantization& format, const Quantized& stored, uint64_t seed) {
  Random random(seed);
  std::vector<double> scales = scales_by_block(format, stored.codes.shape(), stored.scales);
  for (double& scale : scales) {
    if (random.below(4) == 0)
      scale = last_place(format.scales, 0) * static_cast<double>(1 + random.below(7));
  }
  return stored_scales(format, stored.codes.shape(), scales);
}

}  // namespace

std::vector<GenericProbe> block_probes(const Problem& problem) {
  std::vector<GenericProbe> probes{{"neighbouring blocks of very different scales"},
                                   {"blocks of zeros"},
                                   {"the last block dominant"}};
  const bool has_narrow_range = std::ranges::any_of(problem.tensors, [](const TensorSpec& spec) {
    const auto is_narrow = [](DType dtype) { return info(dtype).largest < 1e5; };
    return (is_floating(spec.layout.dtype) && is_narrow(spec.layout.dtype)) ||
           (spec.dequantized_from && is_narrow(spec.dequantized_from->scales));
  });
  const double small = has_narrow_range ? 0x1p-5 : 0x1p-12;
  for (const TensorSpec& spec : problem.tensors) {
    const Quantization* format = blocks_for(problem, spec);
    if (format == nullptr || !is_variable(spec) || !is_floating(spec.layout.dtype)) continue;
    probes[0].changes[spec.name] = by_block(*format, [=](const Shape& index, const Shape&) {
      return sum_of(index) % 2 == 0 ? 1 : small;
    });
    probes[1].changes[spec.name] = by_block(
        *format, [](const Shape& index, const Shape&) { return sum_of(index) % 3 == 0 ? 0 : 1; });
    probes[2].changes[spec.name] =
        by_block(*format, [block = format->block](const Shape& index, const Shape& grid) {
          for (size_t axis = 0; axis < grid.size(); ++axis) {
            if (block[axis] != 1 && index[axis] + 1 < grid[axis]) return 0x1p-5;
          }
          return 1.0;
        });
    if (has_partial_block(*format, spec.layout.shape))
      probes[2].name = "the partial last block dominant";
  }
  std::erase_if(probes, [](const GenericProbe& probe) { return probe.changes.empty(); });
  return probes;
}

std::vector<CodeProbe> code_probes(const Problem& problem, uint64_t seed) {
  std::vector<TensorSpec> inputs;
  std::ranges::copy_if(problem.tensors, std::back_inserter(inputs), [](const TensorSpec& spec) {
    if (!spec.quantization || !is_variable(spec)) return false;
    const Domain domain(logical_spec(spec));
    return domain.low < 0 && domain.high > 0;
  });
  std::vector<CodeProbe> probes;
  if (inputs.empty()) return probes;
  const auto add = [&](const char* name, const CodeFill& fill_for) {
    probes.push_back({name, [=](Tensors stored) {
                        for (size_t place = 0; place < inputs.size(); ++place) {
                          const TensorSpec& spec = inputs[place];
                          const Quantization& format = spec.quantization.value();
                          const Fill fill = fill_for(format, place);
                          const uint64_t own = derive_seed(seed, spec.name);
                          Quantized quantized = quantized_in(stored, spec);
                          quantized.codes = make_filled(format.codes, spec.layout.shape, fill, own);
                          if (fill.is_random() && format.scales == DType::f8e4m3)
                            quantized.scales = with_subnormal_scales(format, quantized, own);
                          put_quantized(quantized, spec, stored);
                        }
                        return stored;
                      }});
  };
  add("the largest codes in every position",
      [](const Quantization& format, size_t) { return Fill::constant(format.largest_code()); });
  add("the least codes in every position",
      [](const Quantization& format, size_t) { return Fill::constant(format.least_code()); });
  if (inputs.size() > 1) {
    add("the largest codes against the least", [](const Quantization& format, size_t place) {
      return Fill::constant(place % 2 == 0 ? format.largest_code() : format.least_code());
    });
  }
  add("every code", any_code);
  return probes;
}

}  // namespace kg
