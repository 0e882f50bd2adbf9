#include "suite/quantized_tensors.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/logical.hpp"
#include "ops/registry.hpp"
#include "suite/keys.hpp"
#include "suite/params.hpp"
#include "suite/tensor_builder.hpp"

namespace kg {
namespace {

struct NamedFormat {
  const char* name;
  DType codes;
  DType scales;
  int64_t block;
};

constexpr auto named_formats = std::to_array<NamedFormat>({
    {"mxfp4", DType::f4e2m1, DType::f8e8m0, 32},
    {"mxfp6", DType::f6e2m3, DType::f8e8m0, 32},
    {"mxfp8", DType::f8e4m3, DType::f8e8m0, 32},
    {"nvfp4", DType::f4e2m1, DType::f8e4m3, 16},
});

struct Keys {
  Node format, block, axis, scales, zeros, layout, global_scale, narrow_range;
};

constexpr auto keys = std::to_array<KeptKey<Keys>>({
    {"format", &Keys::format},
    {"block", &Keys::block},
    {"axis", &Keys::axis},
    {"scales", &Keys::scales},
    {"zeros", &Keys::zeros},
    {"layout", &Keys::layout},
    {"global_scale", &Keys::global_scale},
    {"narrow_range", &Keys::narrow_range},
});

constexpr auto layout_names = std::to_array<std::string_view>({"plain", "swizzled"});

// The word itself, or the value of the param that it names.
std::string word_of(Node value, const Params& params) {
  const auto param = params.find(value.text());
  return lowercase(trim(param != params.end() ? to_string(param->second) : value.text()));
}

Keys keys_of(Node quantized) {
  if (!quantized.is_object()) return {.format = quantized};
  Keys given;
  for (const Member& member : quantized.members())
    given.*find_key(keys, member).field = member.value.is_null() ? Node() : member.value;
  return given;
}

bool is_quantized(const TensorSource& entry, const Params& params) {
  return entry.quantized &&
         !(entry.quantized.is_text() && word_of(entry.quantized, params) == "none");
}

const NamedFormat* named_format(Node name, const Params& params) {
  if (!name) return nullptr;
  if (!name.is_text()) name.expected("the name of a format, or an object,");
  const std::string word = word_of(name, params);
  const auto* found = std::ranges::find(named_formats, word, &NamedFormat::name);
  if (found == named_formats.end() && parse_dtype(word))
    name.fail(
        R"(that is the tensor's "dtype"; "quantized" is then an object, such as {"block": 32})");
  if (found == named_formats.end())
    name.fail(unknown_name("format", word, names_of(named_formats)));
  return found;
}

DType codes_of(const TensorSource& entry, std::optional<DType> given, const NamedFormat* named) {
  if (!given && named == nullptr)
    entry.quantized.fail(R"(give the tensor the "dtype" of its codes, such as "i8" or "f8e4m3")");
  const DType codes = given ? *given : named->codes;
  const bool is_code = (is_integer(codes) && bits_of(codes) <= 16) ||
                       (is_floating(codes) && bits_of(codes) <= 8 && codes != DType::f8e8m0);
  if (!is_code || (named != nullptr && bits_of(codes) != bits_of(named->codes))) {
    entry.dtype.fail(fmt::format("a quantized tensor has the dtype of its codes, such as {}",
                                 name_of(named != nullptr ? named->codes : DType::i8)));
  }
  return codes;
}

std::optional<DType> zeros_of(Node zeros, DType codes, const Params& params) {
  if (!zeros) return std::nullopt;
  const std::optional<bool> flag = as_flag(zeros.scalar());
  if (flag == false) return std::nullopt;
  if (!is_integer(codes)) zeros.fail("only integer codes have zero points");
  const DType dtype = flag ? codes : read_dtype(zeros, params);
  if (is_complex(dtype) || lowest(dtype) > lowest(codes) ||
      info(dtype).largest < info(codes).largest)
    zeros.fail(fmt::format("{} cannot hold every code of {}", name_of(dtype), name_of(codes)));
  return dtype;
}

Shape block_of(Node given, const NamedFormat* named, size_t rank, size_t axis,
               const Params& params) {
  const std::string word = given && given.is_text() ? word_of(given, params) : "";
  if (word == "tensor" || (!given && named == nullptr)) return Shape(rank, 0);
  Shape block(rank, 1);
  if (rank == 0) return block;
  if (!given || word == "row") {
    block[axis] = given ? 0 : named->block;
    return block;
  }
  if (given.is_array()) {
    const Shape lengths = read_shape(given, params);
    if (lengths.size() > rank) given.expected(fmt::format("at most {} lengths", rank));
    std::ranges::copy_backward(lengths, block.end());
  } else {
    block[axis] = work_out_whole(given, params);
  }
  if (std::ranges::min(block) < 1 || std::ranges::max(block) > INT32_MAX)
    throw InvalidCase(given, fmt::format(R"({} is no shape of a block; "row" is all of an axis)",
                                         to_string(block)));
  return block;
}

}  // namespace

std::optional<Quantization> read_format(const TensorSource& entry, std::optional<DType> codes,
                                        const Params& params) {
  if (!is_quantized(entry, params)) return std::nullopt;
  const Keys given = keys_of(entry.quantized);
  const NamedFormat* named = named_format(given.format, params);
  Quantization format{.codes = codes_of(entry, codes, named)};
  if (named != nullptr) format.scales = named->scales;
  if (given.scales) format.scales = read_dtype(given.scales, params);
  if (!has_nan(format.scales)) given.scales.expected("a floating dtype of 8 bits or more");
  format.zeros = zeros_of(given.zeros, format.codes, params);
  format.is_swizzled = given.layout && given.layout.choice(layout_names) == 1;
  format.has_global_scale = given.global_scale && given.global_scale.flag();
  format.has_narrow_range = given.narrow_range && given.narrow_range.flag();
  if (format.has_narrow_range && info(format.codes).encoding != Encoding::signed_integer)
    given.narrow_range.fail("only signed integer codes have a narrow range");
  if (format.is_swizzled && format.zeros) given.layout.fail("zero points have no swizzled layout");
  return format;
}

void read_block(TensorSpec& spec, const TensorSource& entry, const Op& op, const Params& params) {
  const Keys given = keys_of(entry.quantized);
  const std::optional<int> usual_axis = op.block_axis(spec);
  if (!usual_axis)
    entry.quantized.fail(fmt::format("{} does not take a quantized {}", op.name(), spec.name));
  const size_t rank = spec.layout.rank();
  const size_t axis =
      given.axis ? read_axis(given.axis, rank, params) : *usual_axis + (*usual_axis < 0 ? rank : 0);
  Quantization& format = spec.quantization.value();
  const Shape& block = format.block =
      block_of(given.block, named_format(given.format, params), rank, axis, params);
  if (format.is_swizzled && (rank < 2 || std::ranges::count(block, 1) + 1 != std::ssize(block) ||
                             (block.back() == 1 && block[rank - 2] == 1)))
    given.layout.fail("swizzled scales need a matrix, with blocks along one of its two axes");
}

std::vector<TensorSpec> parts_of(const TensorSpec& spec) {
  const Quantization& format = spec.quantization.value();
  std::vector<TensorSpec> parts;
  for (const QuantizedPart& kind : quantized_parts) {
    const std::optional<Layout> layout = layout_of_part(spec, kind);
    if (!layout) continue;
    TensorSpec& part = parts.emplace_back(spec.name + kind.suffix, spec.role, *layout);
    part.part_of = spec.name;
    part.constant = spec.constant;
    part.clobbered = spec.clobbered;
    if (format.is_swizzled || layout->rank() != spec.axes.size()) continue;
    part.axes = spec.axes;
    for (size_t axis = 0; axis < part.axes.size(); ++axis) {
      if (format.block[axis] != 1) part.axes[axis] += " block";
    }
  }
  return parts;
}

bool names_a_part(const CaseSource& source, const TensorSource& entry, const Params& params) {
  return std::ranges::any_of(quantized_parts, [&](const QuantizedPart& part) {
    const std::string_view suffix = part.suffix;
    if (!entry.name.ends_with(suffix)) return false;
    const TensorSource* owner = source.tensor(entry.name.substr(0, entry.name.rfind(suffix)));
    const bool stands_alone = is_custom(*source.op) && (entry.shape || entry.file);
    return owner != nullptr && owner->quantized && (is_quantized(*owner, params) || !stands_alone);
  });
}

Params block_params(std::span<const TensorSpec> tensors) {
  Params params;
  for (const TensorSpec& spec : tensors) {
    if (!spec.quantization) continue;
    Shape lengths = spec.layout.shape;
    for (size_t axis = 0; axis < lengths.size(); ++axis)
      lengths[axis] = spec.quantization->block_length(spec.layout.shape, axis);
    params[spec.name + "_block"] = fmt::to_string(fmt::join(lengths, "x"));
    params[spec.name + "_layout"] =
        std::string(layout_names[spec.quantization->is_swizzled ? 1 : 0]);
  }
  return params;
}

}  // namespace kg
