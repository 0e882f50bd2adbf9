#include "base/random.hpp"
#include "ops/attention/parts.hpp"

namespace kg {
namespace {

// What each forward probe exposes:
//
//   first and last values dominant  a dropped end
//   each key marked                 a key too many or too few: tile edges, causal and window limits
//   scores far below zero           a finite stand-in for minus infinity; padding that counts
//   scores far above zero           exp without the maximum; clamped scores
//   one score far above the rest    a maximum over the wrong keys, or one that rows share
//   widely spread scores            narrow scores; a wrong scale; no rescaling
//   large same-sign values          a narrow accumulator
//   masked keys and rows            NaN from an empty tile or row
//   NaN in the unused slots         reading past kv_lens
//   tiny values                     stages with too little range

// A value that moves a score by `offset` when both q and k hold it. A power of two keeps that
// exact.
double operand_for(const Problem& problem, double offset) {
  const double scale = problem.params.number("scale");
  // Where dot products are stored narrowly, they must fit before they are scaled.
  const double largest = info(problem.dtype()).largest;
  const double most = has_narrow_range(problem) ? std::sqrt(std::min(largest, 65504.0) / 2)
                                                : std::min(largest, 1e4);
  return std::exp2(
      std::min(std::ceil(std::log2(std::abs(offset / scale)) / 2), std::floor(std::log2(most))));
}

// Gives every score the same offset through column 0 of q and k.
std::vector<ProbeEdit> offset_scores(const Problem& problem, double offset, double other_columns) {
  const double size = operand_for(problem, offset);
  const auto column_0 = [](double value, double others) -> ProbeRule {
    return [=](double draw, const Shape& index) { return index[3] == 0 ? value : others * draw; };
  };
  return {{"q", column_0(size, other_columns)},
          {"k", column_0(std::copysign(size, offset * problem.params.number("scale")), 1)}};
}

// Rows take turns to favour the last key, the first and neither. A maximum that misses a key,
// counts a hidden one or comes from another row then overflows or leaves nothing.
std::vector<ProbeEdit> towering_key(const Problem& problem, const std::vector<int64_t>& lengths,
                                    double height) {
  const double size = operand_for(problem, height);
  const ProbeRule queries = [size](double draw, const Shape& index) {
    const std::array turns{size, -size, 0.0};
    return index[3] == 0 ? turns[(index[1] + index[2]) % turns.size()] : draw;
  };
  const ProbeRule keys = [size, lengths](double draw, const Shape& index) {
    if (index[3] != 0) return draw;
    return index[2] == lengths[index[0]] - 1 ? size : index[2] == 0 ? -size : 0;
  };
  return {{"q", queries}, {"k", keys}};
}

void add_mask_probes(const TensorSpec& mask, std::vector<Probe>& probes) {
  const bool boolean = mask.layout.dtype == DType::boolean;
  const Shape shape = mask.layout.without_broadcast().shape;
  if (shape.empty()) return;
  const int64_t last = shape.back() - 1;
  const auto showing = [boolean](auto is_visible) -> ProbeRule {
    return [=](double draw, const Shape& index) -> double {
      int64_t row = 0;
      for (size_t axis = 0; axis + 1 < index.size(); ++axis) row += index[axis];
      const bool visible = is_visible(row, index.back(), draw);
      if (boolean) return visible ? 1 : 0;
      return visible ? draw : -INFINITY;
    };
  };
  // Whole tiles of hidden keys come before the first visible one.
  probes.push_back(
      {"the leading keys masked", {{"mask", showing([last](int64_t row, int64_t key, double) {
                                      return key >= (row % 2 == 0 ? last * 3 / 4 : last);
                                    })}}});
  probes.push_back(
      {"rows with no visible key", {{"mask", showing([](int64_t row, int64_t, double draw) {
                                       return row % 2 == 1 && draw > -1;
                                     })}}});
}

}  // namespace

std::vector<Probe> attention_probes(const Problem& problem, const Tensors& declared) {
  const AttentionGeometry geometry(problem.params);
  const std::vector<int64_t> lengths = geometry.key_lengths(declared);
  const int64_t width = std::max<int64_t>(geometry.head_dim, 1);
  const double overflowing = overflowing_exponent(problem);
  const ProbeRule zero = normal_rule(0, 0);

  const ProbeRule ends_dominant = [lengths](double draw, const Shape& index) {
    const int64_t key = index[3] % 2 == 0 ? lengths[index[0]] - 1 : 0;
    return index[2] == key ? 64 + 8 * draw : draw / 4;
  };
  // Marks cancel in pairs down each column, so one key too many or too few changes its sum
  // entirely. Their order has no period: under ALiBi every tile rounds its weights alike, and would
  // add up.
  const ProbeRule marked = [width](double, const Shape& index) {
    const uint64_t mark = index[2] / width;
    const double sign = (mark + mix(mark / 2 * width + index[3])) % 2 == 0 ? 32 : -32;
    return (index[2] + index[1]) % width == index[3] ? sign : 0;
  };
  std::vector<ProbeEdit> far_below = offset_scores(problem, -1e5, 0);
  far_below.push_back({"v", normal_rule(1, 1)});

  std::vector<Probe> probes{
      {"the first and last keys' values dominant", {{"q", zero}, {"v", ends_dominant}}},
      {"each key marked in one column", {{"q", zero}, {"v", marked}}},
      {"every score far below zero", far_below},
      {"every score far above zero", offset_scores(problem, overflowing, 1)},
      {"one key's score far above the rest", towering_key(problem, lengths, overflowing)},
      {"widely spread scores", {{"q", normal_rule(0, 8)}, {"k", normal_rule(0, 1)}}},
      // Their plain sum overflows f16 from a few hundred keys on.
      {"large same-sign values",
       {{"q", normal_rule(0, 0.25)},
        {"v", same_sign_rule(has_narrow_range(problem) ? 0.25 : 128)}}},
  };
  if (const TensorSpec* mask = problem.find("mask")) add_mask_probes(*mask, probes);
  if (problem.find("kv_lens") != nullptr) {
    const auto unused_nan = [&](const char* name) -> ProbeEdit {
      // Slots shared by the whole batch are unused only past the longest entry.
      const bool shared = problem.tensor(name).layout.strides[0] == 0 && !lengths.empty();
      return {name, [=, longest = shared ? std::ranges::max(lengths) : 0](double draw,
                                                                          const Shape& index) {
                return index[2] >= std::max(longest, lengths[index[0]]) ? NAN : draw;
              }};
    };
    probes.push_back({"NaN in the unused slots of k and v", {unused_nan("k"), unused_nan("v")}});
  }
  // A kernel may fold v's scales into its probabilities, which f16 has no range for if they are
  // tiny.
  const std::optional<Quantization>& format = problem.tensor("v").dequantized_from;
  if (probes.size() < max_op_probes && !(format && format->values == DType::f16))
    probes.push_back({"tiny values", {{"v", normal_rule(0, tiny_scale(problem))}}});
  return probes;
}

std::vector<Probe> attention_gradient_probes(const Problem& problem) {
  // Just where exp(0 - lse) overflows, as it does for the padding of a tile. An original that
  // cannot take the far lower scores of the forward probe still vouches for these.
  const double overflowing = overflowing_exponent(problem);
  // This shows a key that is lost from grad_q. Only a dominant key's gradients stand out from the
  // rounding of all the others'.
  const int64_t last = problem.params.integer("kv_len") - 1;
  const ProbeRule end_keys_dominant = [last](double draw, const Shape& index) {
    return index[2] == 0 || index[2] == last ? 8 * draw : draw / 8;
  };
  return {{"every log-sum-exp below where exp overflows", offset_scores(problem, -overflowing, 1)},
          {"the first and last keys dominant in the gradients",
           {{"q", normal_rule(0, 0.125)}, {"k", end_keys_dominant}, {"v", end_keys_dominant}}}};
}

}  // namespace kg
