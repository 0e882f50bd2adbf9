#include "ops/custom.hpp"

#include "ops/authoring.hpp"

namespace kg {
namespace {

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

// What the inputs suggest about sums that we cannot see.
struct HiddenSums {
  HiddenSums(const Problem& problem, const TensorSpec& output) : storage(output.layout.dtype) {
    for (const TensorSpec& spec : problem.tensors) {
      if (!spec.is_read()) continue;
      const Layout& layout = spec.layout;
      for (const int64_t size : layout.shape) length = std::max<double>(length, size);
      length =
          std::max<double>(length, layout.count() / std::max<int64_t>(output.layout.count(), 1));
      // Only the case's own dtype counts as storage: a narrow scale tensor excuses nothing.
      if (layout.dtype == problem.dtype() && roundoff(layout.dtype) > roundoff(storage))
        storage = layout.dtype;
      if (is_floating(layout.dtype) && !spec.file && !spec.generated)
        repeating = repeating || !spec.fill.is_random();
    }
  }

  DType storage;
  double length = 1;
  bool repeating = false;
};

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

  // We know nothing of its mathematics, so only values from its own fills are safe.
  std::vector<Probe> probes(const Problem& /*problem*/,
                            const Tensors& /*declared*/) const override {
    return {};
  }
};

}  // namespace

bool has_sample_axes(const Problem& problem) {
  return std::ranges::all_of(problem.tensors, [](const TensorSpec& spec) {
    return !spec.is_written() || spec.sample_axis;
  });
}

std::vector<Expected> custom_expectations(const Problem& problem, const TensorSpec& output,
                                          std::span<const double> values,
                                          std::span<const double> scales) {
  const HiddenSums sums(problem, output);
  const Precision precision(problem, sums.storage);
  const double u2 = square(precision.storage);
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
    // n normal terms whose sizes add up to s have squares that add up to about 2.5 s^2 / n.
    const double squares = scaled ? 2.5 * square(scales[i]) / sums.length : typical;
    const double operands =
        scaled ? std::clamp(typical, std::min(squares, square(scales[i])), square(scales[i]))
               : typical;
    const Terms terms{sums.length, value, std::max(squares, square(value) / sums.length), 0,
                      sums.repeating ? 1.0 : 0.0};
    const Slack rounded{u2 * operands, u2 * square(value) / 2};
    expected[i] = {value, precision.dot(terms) + rounded, rounded * 2};
  }
  return expected;
}

const Op& custom_op() {
  static const Custom op;
  return op;
}

}  // namespace kg
