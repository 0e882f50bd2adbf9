#include "ops/custom.hpp"

#include "ops/authoring.hpp"

namespace kg {
namespace {

// n normal terms whose sizes add up to s have squares that add up to about 2.5 s^2 / n.
constexpr double squares_per_scale = 2.5;
// An axis that the output keeps is most often not summed at all. If it is, as in a scan or a
// softmax, the allowance for this many terms has margin enough for a million.
constexpr int64_t longest_kept_axis = 1 << 17;

// What the inputs suggest about sums that we cannot see.
struct HiddenSums {
  HiddenSums(const Problem& problem, const TensorSpec& output) : storage(output.layout.dtype) {
    for (const TensorSpec& spec : problem.tensors) {
      if (!spec.is_read()) continue;
      const Layout& layout = spec.layout;
      for (const int64_t size : layout.shape) {
        const bool kept =
            std::ranges::count(layout.shape, size) <= std::ranges::count(output.layout.shape, size);
        length = std::max<double>(length, kept ? std::min(size, longest_kept_axis) : size);
      }
      fan_in = std::max(fan_in, layout.count() / std::max<int64_t>(output.layout.count(), 1));
      length = std::max<double>(length, fan_in);
      may_truncate = may_truncate || may_meet_tensor_cores(spec);
      // Only the case's own dtype counts as storage: a narrow scale tensor excuses nothing.
      if (layout.dtype == problem.dtype() && roundoff(layout.dtype) > roundoff(storage))
        storage = layout.dtype;
      if (is_floating(layout.dtype) && !spec.file && !spec.generated)
        repeating = repeating || !spec.fill.is_random();
    }
  }

  DType storage;
  double length = 1;
  int64_t fan_in = 1;  // input elements for each one of the output
  bool repeating = false;
  bool may_truncate = false;
};

// Random terms added one after another with rounding to nearest, which needs a third of this. The
// 256 is for formulas of several steps, each of which may magnify the error of the last.
Slack plain_sum(const Precision& precision, const Terms& terms, double scale) {
  const double noise = square(precision.arithmetic) * (terms.count / 8 + 256) *
                       (terms.squares + square(terms.total));
  // The smallest terms of a long same-sign sum no longer move it.
  const double absorbed = std::min(1.0, square(terms.count * precision.accumulator) / 4);
  const double size = std::abs(terms.total);
  return {noise, 0, absorbed * size * (scale > 8 * size ? 8 * size / scale : 1)};
}

class Custom final : public Op {
 public:
  std::string_view name() const override { return "custom"; }
  std::string_view summary() const override {
    return "any params; the case declares the tensors and may name a reference";
  }
  std::vector<ParamSpec> params() const override { return {}; }
  std::vector<TensorSpec> tensors(const Params& /*params*/) const override { return {}; }

  void check(const Problem& problem) const override {
    if (std::ranges::none_of(problem.tensors, &TensorSpec::is_written)) {
      throw Error(R"([custom] expected a tensor whose role is "output" or "inout")");
    }
    const TensorSpec* first = nullptr;
    for (const TensorSpec& spec : problem.tensors) {
      if (!spec.sample_axis) continue;
      if (first == nullptr) first = &spec;
      if (spec.layout.shape[*spec.sample_axis] != first->layout.shape[*first->sample_axis]) {
        throw Error("[custom] expected the sample_axis of {} and of {} to be equally long",
                    first->name, spec.name);
      }
    }
  }

  std::optional<int> block_axis(const TensorSpec& /*tensor*/) const override { return -1; }

  double flops(const Problem& /*problem*/) const override { return 0; }

  Sampling sampling(const Problem& problem, const TensorSpec& output) const override {
    if (!has_sample_axes(problem)) return Op::sampling(problem, output);
    // Unknown, so guessed as a product: each output element meets the longest axis.
    const double cost = output.layout.count() * (100 + 4 * HiddenSums(problem, output).length);
    return {{*output.sample_axis},
            cost / std::max<int64_t>(output.layout.shape[*output.sample_axis], 1)};
  }

  ExpectedByOutput reference(const Problem& /*problem*/, const Tensors& /*inputs*/,
                             const RowsByOutput& /*rows*/) const override {
    throw std::logic_error("a custom op's reference is a kernel, which runs in a worker");
  }

  // Nothing is known of its mathematics, so it gets the generic ones instead.
  std::vector<Probe> probes(const Problem& /*problem*/,
                            const Tensors& /*declared*/) const override {
    return {};
  }
};

}  // namespace

int64_t elements_of(const Problem& problem) {
  int64_t elements = 0;
  for (const TensorSpec& spec : problem.tensors) elements += spec.layout.count();
  return elements;
}

double mean_square(std::span<const double> values) {
  double total = 0;
  double count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    total += value * value;
    count += 1;
  }
  return count > 0 ? total / count : 0;
}

bool has_sample_axes(const Problem& problem) {
  return std::ranges::all_of(problem.tensors, [](const TensorSpec& spec) {
    return !spec.is_written() || spec.sample_axis;
  });
}

bool may_meet_tensor_cores(const TensorSpec& input) {
  const Layout& layout = input.layout;
  return (bits_of(layout.dtype) < 32 || input.dequantized_from) && layout.dtype != DType::boolean &&
         layout.rank() > 1;
}

bool reads_zero_points(const Problem& problem) {
  return std::ranges::any_of(problem.tensors, [](const TensorSpec& spec) {
    return spec.is_read() && spec.dequantized_from && spec.dequantized_from->zeros;
  });
}

double most_terms(const Problem& problem, const TensorSpec& output) {
  return HiddenSums(problem, output).length;
}

std::optional<DType> storage_of(const Problem& problem) {
  const TensorSpec* largest = nullptr;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_read() && is_floating(spec.layout.dtype) &&
        (largest == nullptr || spec.layout.count() > largest->layout.count()))
      largest = &spec;
  }
  if (largest == nullptr) return std::nullopt;
  DType storage = DType::f32;
  for (const TensorSpec& spec : problem.tensors) {
    const DType dtype = spec.layout.dtype;
    // A narrow tensor of scales excuses nothing.
    const bool counts = &spec == largest || spec.is_written() || dtype == problem.dtype();
    if (counts && bits_of(dtype) == 16 && roundoff(dtype) > roundoff(storage)) storage = dtype;
  }
  return storage;
}

// Each element is taken to be a sum as long as the longest input axis, whose terms have the size of
// NAME_scale, or else of the output's root mean square. So an element that is far smaller than the
// rest may be wrong by much of its own size.
std::vector<Expected> custom_expectations(const Problem& problem, const TensorSpec& output,
                                          std::span<const double> values,
                                          std::span<const double> scales) {
  const HiddenSums sums(problem, output);
  const Precision precision(problem, sums.storage);
  const double u2 = square(precision.storage);
  const bool narrowed = precision.operand > 0;
  const bool may_have_cancelled = output.layout.count() < 32 && sums.fan_in >= 8;
  const double overall = mean_square(values);
  const size_t width =
      std::max<int64_t>(output.layout.rank() > 1 ? output.layout.shape.back() : values.size(), 1);
  std::vector<Expected> expected(values.size());
  double typical = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    // Rows that are larger than the rest err more.
    if (i % width == 0)
      typical =
          std::max(overall, mean_square(values.subspan(i, std::min(width, values.size() - i))));
    const double value = values[i];
    const bool scaled = !scales.empty() && !std::isnan(scales[i]);
    const double squares = scaled ? squares_per_scale * square(scales[i]) / sums.length : typical;
    const double operands =
        scaled ? std::clamp(typical, std::min(squares, square(scales[i])), square(scales[i]))
               : typical;
    const Terms terms{sums.length, value, std::max(squares, square(value) / sums.length), 0,
                      sums.repeating ? 1.0 : 0.0};
    const Slack rounded{u2 * operands, u2 * square(value) / 2};
    Slack summed = narrowed ? Slack{} : plain_sum(precision, terms, scaled ? scales[i] : 0);
    // With no better guide, allow for terms that are far larger than what is left of them.
    if (may_have_cancelled && !scaled) summed.noise *= square(32);
    if (narrowed || sums.repeating || sums.may_truncate) summed = summed + precision.dot(terms);
    expected[i] = {value, summed + rounded, rounded * 2};
  }
  return expected;
}

const Op& custom_op() {
  static const Custom op;
  return op;
}

}  // namespace kg
