#include "judge/code_intervals.hpp"

#include <algorithm>
#include <cmath>

#include "model/logical.hpp"

namespace kg {
namespace {

// No tensor's name has a line break.
std::string low_key(const std::string& name) { return name + "\nlow"; }
std::string high_key(const std::string& name) { return name + "\nhigh"; }
std::string before_key(const std::string& name) { return name + "\nbefore"; }

// A cache with scales of its own for each row. A step need not quantise the other rows again.
bool keeps_its_rows(const TensorSpec& spec, const Quantization& format) {
  return spec.role == Role::inout && std::ranges::count(spec.axes, "position") > 0 &&
         spec.axes.back() != "position" &&
         std::all_of(format.block.begin(), format.block.end() - 1,
                     [](int64_t n) { return n == 1; });
}

// Kernels keep a block's largest value from zero by a constant, or its scale.
constexpr double value_epsilon = 1e-4;
constexpr double scale_epsilon = 1e-5;
// Multiplying by a reciprocal, in f32.
constexpr double division_error = 0x1p-22;

// In steps of the block's scale, unless a member says otherwise.
struct BlockLimits {
  double narrowing = 1;  // the largest scale that the block justifies, over its own
  double clips_below = -INFINITY;
  double clips_above = INFINITY;
  double scale_error = 0;  // relative, between the stored scale and the one that gave the codes
  double lost = 0;         // the size of values whose scale would underflow to zero
};

class CodeIntervals {
 public:
  CodeIntervals(const Problem& problem, const TensorSpec& spec, const Quantization& format,
                const Quantized& stored, bool is_probe)
      : format_(format), factors_(format_, stored), limits_(factors_.scales.size()) {
    const auto is_chosen = [&](const char* suffix) {
      const TensorSpec* part = problem.find(spec.name + suffix);
      return part != nullptr && part->part_of == spec.name && part->is_written();
    };
    if (!is_chosen("_scales")) return;
    chooses_zeros_ = is_chosen("_zeros");
    const auto ranges = ranges_by_block(format_, stored.codes);
    std::vector<double> fills(ranges.size());
    double largest_step = 0;
    for (size_t block = 0; block < ranges.size(); ++block) {
      fills[block] = share_of_range(ranges[block], factors_.zeros[block]);
      if (ranges[block] != std::pair(factors_.zeros[block], factors_.zeros[block]))
        largest_step = std::fmax(largest_step, fills[block] * std::abs(step_of(block)));
    }
    const DTypeInfo& type = info(format_.scales);
    const bool chooses_global = is_chosen("_global_scale");
    double global = std::abs(factors_.global_scale);
    if (chooses_global) global = std::min(global, 2 * largest_step / type.largest);
    const double epsilon = std::max(scale_epsilon, value_epsilon / format_.largest_code());
    const double floor = std::max(std::ldexp(global, type.min_exponent),
                                  is_probe ? epsilon : std::min(epsilon, largest_step / 256));
    for (size_t block = 0; block < ranges.size(); ++block) {
      limits_[block] = limits_of(block, fills[block], floor, global);
      // Past the range of the scales, the codes saturate.
      if (std::abs(factors_.scales[block]) == type.largest && !chooses_global)
        limits_[block].clips_below = -(limits_[block].clips_above = INFINITY);
    }
  }

  std::pair<double, double> interval(double code, int64_t block) const {
    const BlockLimits& limits = limits_[block];
    const double zero = factors_.zeros[block];
    const double zero_error = format_.zeros ? roundoff(*format_.zeros) * std::abs(zero) : 0;
    const auto end = [&](double side) {
      const bool is_outermost =
          side > 0 ? code >= format_.largest_code() : code <= format_.least_code();
      const double reach = !is_outermost ? code + side * half_gap(code, side, limits.narrowing)
                           : side > 0    ? limits.clips_above
                                         : limits.clips_below;
      const double error = std::abs(reach - zero) * (limits.scale_error + division_error);
      return (reach - zero + side * (error + zero_error)) * step_of(block);
    };
    if (step_of(block) == 0) return {-limits.lost, limits.lost};
    return std::minmax({end(-1), end(1)});
  }

 private:
  double step_of(size_t block) const { return factors_.scales[block] * factors_.global_scale; }

  // Toward the next code on that side. Floating codes have the same digits under any scale, apart
  // from the subnormal ones.
  double half_gap(double code, double side, double narrowing = 1) const {
    const double own = last_place(format_.codes, code + side * 0x1p-20 * std::abs(code)) / 2;
    return std::min(own, std::max(2 * roundoff(format_.codes) * std::abs(code),
                                  narrowing * last_place(format_.codes, 0) / 2));
  }

  // The most that the values behind a block's codes can fill of the range.
  double share_of_range(std::pair<double, double> codes, double zero) const {
    const double above = std::max(codes.second, zero) + half_gap(codes.second, 1) - zero;
    const double below = zero - std::min(codes.first, zero) + half_gap(codes.first, -1);
    const double least = format_.least_code();
    const double largest = format_.largest_code();
    if (chooses_zeros_) return (above + below + 1) / (largest - least);
    const double room = zero > least ? std::min(largest - zero, zero - least) : largest - least;
    return std::max(above, below) / room;
  }

  BlockLimits limits_of(size_t block, double fill, double floor, double global) const {
    const double scale = std::abs(factors_.scales[block]);
    const double largest = format_.largest_code();
    const double scale_gap = last_place(format_.scales, scale) / scale;
    int exponent = 0;
    // A scale may be rounded up, to a power of two too. Some fp8 kernels keep half the range spare.
    const bool may_be_double = std::frexp(scale, &exponent) == 0.5 ||
                               (is_floating(format_.codes) && bits_of(format_.codes) == 8);
    const double span = format_.zeros ? largest - format_.least_code() : largest + 1;
    double clipped = is_integer(format_.codes)
                         ? std::max(1.0, 0.5 + span * scale_gap / 2)
                         : std::max(half_gap(largest, 1), largest * scale_gap / 2);
    // The OCP's rule clips all that is below the next power of two.
    if (format_.scales == DType::f8e8m0) clipped = std::ldexp(2.0, std::ilogb(largest)) - largest;
    return {.narrowing =
                (fill + floor / std::abs(step_of(block))) * (may_be_double ? 2 : 1 + scale_gap),
            .clips_below = format_.least_code() - clipped,
            .clips_above = largest + clipped,
            .scale_error = bits_of(format_.scales) > 8 ? scale_gap / 2 : 0,
            .lost = (largest - format_.least_code()) / 2 * last_place(format_.scales, 0) * global +
                    floor / 2};
  }

  const Quantization& format_;
  BlockFactors factors_;
  std::vector<BlockLimits> limits_;
  bool chooses_zeros_ = false;
};

}  // namespace

Tensors judged_values(const Problem& problem, const Tensors& inputs, const Tensors& outputs,
                      bool is_probe) {
  Tensors stored = outputs;
  stored.insert(inputs.begin(), inputs.end());
  Tensors judged;
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.part_of.empty() || !outputs.contains(spec.name)) continue;
    judged[spec.name] = logical_values(spec, stored);
    const std::optional<Quantization> format =
        spec.quantization ? spec.quantization : unscaled_format(spec);
    if (!format) continue;
    const Quantized quantized =
        spec.quantization
            ? quantized_in(stored, spec)
            : Quantized{stored.at(spec.name), Tensor::from_values(DType::f32, {}, std::array{1.0})};
    const CodeIntervals intervals(problem, spec, *format, quantized, is_probe);
    if (keeps_its_rows(spec, *format)) judged[before_key(spec.name)] = logical_values(spec, inputs);
    const Tensor low = judged[low_key(spec.name)] = Tensor::allocate(DType::f64, spec.layout.shape);
    const Tensor high = judged[high_key(spec.name)] = Tensor::allocate(DType::f64, low.shape());
    for_each_in_blocks(*format, quantized.codes, Threads::all,
                       [&](int64_t at, auto codes, auto blocks) {
                         std::vector<double> highs(codes.size());
                         for (size_t i = 0; i < codes.size(); ++i)
                           std::tie(codes[i], highs[i]) = intervals.interval(codes[i], blocks[i]);
                         low.write(at, codes);
                         high.write(at, highs);
                       });
  }
  return judged;
}

JudgedOutput::JudgedOutput(const TensorSpec& spec, const Tensors& judged)
    : values_(judged.at(spec.name)) {
  // A tolerance is for the dequantised values as they are.
  if (spec.tolerance || !judged.contains(low_key(spec.name))) return;
  low_ = judged.at(low_key(spec.name));
  high_ = judged.at(high_key(spec.name));
  if (judged.contains(before_key(spec.name))) before_ = judged.at(before_key(spec.name));
}

std::vector<double> JudgedOutput::read(const RowView& view, std::span<const int64_t> rows,
                                       std::span<const Expected> truth) const {
  std::vector<double> got = view.read(values_, rows);
  if (!has_intervals()) return got;
  const std::vector<double> low = view.read(low_, rows);
  const std::vector<double> high = view.read(high_, rows);
  const std::vector<double> before =
      before_.data != nullptr ? view.read(before_, rows) : std::vector<double>();
  const auto width = static_cast<size_t>(view.width());
  bool is_untouched = false;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!before.empty() && i % width == 0) {
      is_untouched = std::ranges::equal(truth.subspan(i, width),
                                        std::span(before).subspan(i, width), {}, &Expected::value);
    }
    if (!is_untouched && std::isfinite(got[i]) && low[i] <= high[i])
      got[i] = std::clamp(truth[i].value, low[i], high[i]);
  }
  return got;
}

void JudgedOutput::widen(const RowView& view, std::span<const int64_t> rows,
                         std::span<Expected> truth) const {
  if (!has_intervals()) return;
  const std::vector<double> low = view.read(low_, rows);
  const std::vector<double> high = view.read(high_, rows);
  for (size_t i = 0; i < truth.size(); ++i) {
    const double width = std::max(high[i] - truth[i].value, truth[i].value - low[i]);
    if (std::isfinite(width)) truth[i].careful.drift += width;
  }
}

}  // namespace kg
