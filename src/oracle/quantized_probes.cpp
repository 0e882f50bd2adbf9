#include "oracle/quantized_probes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "model/logical.hpp"
#include "ops/probe.hpp"
#include "oracle/domain.hpp"

namespace kg {
namespace {

// What each probe exposes:
//
//   blocks of very different scales  the wrong block's scale, or the wrong layout of scales
//   blocks of zeros                  a division by zero
//   the last block dominant          a lost or partial last block
//   an end of each block dominant    a search for the largest value that leaves out an end
//   the largest and the least codes  two products that saturate 16 bits; a lost sign; a narrow sum
//   every code, and subnormal ones   a wrong table or decoder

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

// A quantiser that leaves an end of each block out of its search for the largest value is right
// until that is where it lies. Axes are matched from the last, so that a matmul's operands meet
// there.
std::optional<Change> with_dominant_ends(const TensorSpec& input, const TensorSpec& output,
                                         bool is_last) {
  const Shape own = input.layout.without_broadcast().shape;
  const Shape& whole = output.layout.shape;
  Shape lengths(own.size(), 1);
  for (size_t back = 1; back <= std::min(own.size(), whole.size()); ++back) {
    const size_t axis = whole.size() - back;
    if (own[own.size() - back] == whole[axis])
      lengths[own.size() - back] = output.dequantized_from.value().block_length(whole, axis);
  }
  if (element_count(lengths) <= 1 || input.holds_complex_parts) return std::nullopt;
  return [=, is_alike = own == whole](std::vector<double>& values, const Shape& shape) {
    const double largest = std::ranges::max(values);
    for (int64_t at = 0; at < std::ssize(values); ++at) {
      bool is_end = true;
      for (int64_t axis = std::ssize(shape) - 1, rest = at; axis >= 0; rest /= shape[axis--]) {
        const int64_t index = rest % shape[axis];
        is_end &= is_last ? (index + 1) % lengths[axis] == 0 || index + 1 == shape[axis]
                          : index % lengths[axis] == 0;
      }
      values[at] = !is_end ? values[at] / 16 : is_alike ? largest : values[at];
    }
  };
}

GenericProbe dominant_ends(const Problem& problem, bool is_last) {
  GenericProbe probe{
      fmt::format("the {} element of each block dominant", is_last ? "last" : "first")};
  for (const TensorSpec& output : problem.tensors) {
    if (!output.is_written() || !output.dequantized_from) continue;
    for (const TensorSpec& input : problem.tensors) {
      if (!is_variable(input) || !is_floating(input.layout.dtype)) continue;
      if (const auto change = with_dominant_ends(input, output, is_last))
        probe.changes.emplace(input.name, *change);
    }
  }
  return probe;
}

// An input that is given as codes: a quantised one, or one of floats of 8 bits or fewer.
struct CodedInput {
  TensorSpec spec;
  double least;
  double largest;
  bool has_own_factors = false;  // which then stay as they are

  DType dtype() const { return spec.layout.dtype; }
  void fill(const Fill& fill, uint64_t seed, Tensors& stored) const {
    const Tensor codes = make_filled(dtype(), spec.layout.without_broadcast().shape, fill,
                                     derive_seed(seed, spec.name));
    stored[spec.name] = codes.broadcast_to(spec.layout.shape);
  }
};

std::vector<CodedInput> coded_inputs(const Problem& problem) {
  std::vector<CodedInput> inputs;
  for (const TensorSpec& spec : problem.tensors) {
    const DType dtype = spec.layout.dtype;
    // Only operands, and only where their products are held in a type with the range for them.
    const bool is_narrow_operand = is_floating(dtype) && bits_of(dtype) <= 8 && lowest(dtype) < 0 &&
                                   problem.op->block_axis(spec) && spec.part_of.empty() &&
                                   !has_narrow_range(problem);
    if (!(spec.quantization || is_narrow_operand) || !is_variable(spec)) continue;
    const Domain domain(logical_spec(spec));
    if (domain.low >= 0 || domain.high <= 0 || (!spec.quantization && domain.is_bounded()))
      continue;
    inputs.push_back({spec, spec.quantization ? spec.quantization->least_code() : lowest(dtype),
                      info(dtype).largest,
                      std::ranges::any_of(problem.tensors, [&](const TensorSpec& part) {
                        return part.part_of == spec.name && part.has_own_values();
                      })});
  }
  return inputs;
}

void change_scales(const CodedInput& input, Tensors& stored,
                   const std::function<double(double)>& change) {
  const Quantization& format = input.spec.quantization.value();
  Tensor& tensor = stored.at(input.spec.name + "_scales");
  std::vector<double> scales = scales_by_block(format, input.spec.layout.shape, tensor);
  for (double& scale : scales) scale = std::min(change(scale), info(format.scales).largest);
  tensor = stored_scales(format, input.spec.layout.shape, scales);
}

// Among all codes, the large ones would swamp these. The scales grow to make up for them.
void set_smallest_codes(const CodedInput& input, uint64_t seed, Tensors& stored) {
  const double top = std::ldexp(1.0, info(input.dtype()).min_exponent);
  input.fill({Fill::Kind::every, {-top, top}}, seed, stored);
  if (!input.spec.quantization || input.has_own_factors) return;
  const double growth = std::exp2(std::ilogb(input.largest / top));
  change_scales(input, stored, [=](double scale) { return scale * growth; });
}

// A quantiser keeps a scale of 8 bits normal, and a checkpoint need not.
void set_subnormal_scales(const CodedInput& input, uint64_t seed, Tensors& stored) {
  const Quantization& format = input.spec.quantization.value();
  Random random(derive_seed(seed, input.spec.name));
  change_scales(input, stored, [&](double) {
    return last_place(format.scales, 0) * static_cast<double>(1 + random.below(7));
  });
  if (!format.has_global_scale) return;
  Tensor& global = stored.at(input.spec.name + "_global_scale");
  global = Tensor::from_values(DType::f32, {}, std::array{0x1p14 * global.at(0)});
}

}  // namespace

std::vector<GenericProbe> block_probes(const Problem& problem) {
  std::vector<GenericProbe> probes{{"neighbouring blocks of very different scales"},
                                   {"blocks of zeros"},
                                   {"the last block dominant"},
                                   dominant_ends(problem, true),
                                   dominant_ends(problem, false)};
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
  const std::vector<CodedInput> all = coded_inputs(problem);
  std::vector<CodeProbe> probes;
  using Applies = bool (*)(const CodedInput&);
  using Edit = std::function<void(const CodedInput&, size_t place, Tensors&)>;
  const auto add = [&](const char* name, Applies applies, size_t fewest, const Edit& edit) {
    std::vector<CodedInput> inputs;
    std::ranges::copy_if(all, std::back_inserter(inputs), applies);
    if (inputs.size() < fewest) return;
    const auto change = [=](Tensors stored) {
      for (size_t place = 0; place < inputs.size(); ++place) edit(inputs[place], place, stored);
      return stored;
    };
    const bool are_scaled = std::ranges::all_of(
        inputs, [](const CodedInput& input) { return input.spec.quantization.has_value(); });
    probes.push_back({name, change, are_scaled});
  };
  const auto at_ends = [=](bool first_is_largest, bool second_is_largest) -> Edit {
    return [=](const CodedInput& input, size_t place, Tensors& stored) {
      const bool is_largest = place % 2 == 0 ? first_is_largest : second_is_largest;
      input.fill(Fill::constant(is_largest ? input.largest : input.least), seed, stored);
    };
  };
  const Applies is_scaled = [](const CodedInput& input) {
    return input.spec.quantization.has_value();
  };
  add("the largest codes in every position", is_scaled, 1, at_ends(true, true));
  add("the least codes in every position", is_scaled, 1, at_ends(false, false));
  add("the largest codes against the least", is_scaled, 2, at_ends(true, false));
  add(
      "every code", [](const CodedInput&) { return true; }, 1,
      [=](const CodedInput& input, size_t, Tensors& stored) {
        input.fill({Fill::Kind::every, {input.least, input.largest}}, seed, stored);
      });
  add(
      "subnormal codes", [](const CodedInput& input) { return is_floating(input.dtype()); }, 1,
      [=](const CodedInput& input, size_t, Tensors& stored) {
        set_smallest_codes(input, seed, stored);
      });
  add(
      "subnormal scales",
      [](const CodedInput& input) {
        return input.spec.quantization && input.spec.quantization->scales == DType::f8e4m3 &&
               !input.has_own_factors;
      },
      1,
      [=](const CodedInput& input, size_t, Tensors& stored) {
        set_subnormal_scales(input, seed, stored);
      });
  return probes;
}

}  // namespace kg
