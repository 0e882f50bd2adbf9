#include "ops/norm.hpp"

namespace kg {
namespace {

class Layernorm final : public Norm {
 public:
  std::string_view name() const override { return "layernorm"; }
  std::string_view summary() const override {
    return "(x - mean) / sqrt(biased variance + eps) * weight + bias along each row";
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    std::vector<TensorSpec> specs = Norm::tensors(params);
    specs.insert(specs.end() - 1,
                 input_tensor("bias", dtype_param(params), {params.integer("cols")}));
    return specs;
  }

  double flops(const Problem& problem) const override {
    return 7.0 * problem.tensor("x").layout.count();
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& x = inputs.at("x");
    const std::vector<double> weight = inputs.at("weight").values();
    const std::vector<double> bias = inputs.at("bias").values();
    const double eps = problem.params.number("eps");
    const Precision precision(problem, x.dtype());
    const double common_rounding = common_scale_rounding(problem, inputs);
    return reference_by_rows(rows, x.shape()[1], [&](int64_t row, std::span<Expected> out) {
      normalize_row(read_row(x, row), weight, bias, eps, precision, common_rounding, out);
    });
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& declared) const override {
    std::vector<Probe> probes = Norm::probes(problem, declared);
    // The rounding of a sum with the bias would hide errors in the rest.
    for (Probe& probe : probes) probe.edits.push_back({"bias", normal_rule(0, 0)});
    if (has_narrow_range(problem)) return probes;
    // The spread is as small as storage can hold and a plain running sum can still see. There,
    // E[x^2] - E[x]^2 loses all of its digits.
    const Precision precision(problem, problem.tensor("x").layout.dtype);
    const double seen_by_sum = 3 * precision.accumulator * problem.params.number("cols");
    const double spread = std::max({4 * precision.storage, std::min(seen_by_sum, 1.0 / 256),
                                    std::sqrt(precision.accumulator) / 2});
    probes.push_back({"a large mean and a small spread", {{"x", normal_rule(100, 100 * spread)}}});
    return probes;
  }

 private:
  static void normalize_row(std::vector<double> x, std::span<const double> weight,
                            std::span<const double> bias, double eps, const Precision& precision,
                            double common_rounding, std::span<Expected> out) {
    const auto count = static_cast<double>(x.size());
    const Terms terms = Terms::of(x);
    const double mean = terms.total / count;
    for (double& value : x) value -= mean;
    const double scale = normalize(x, weight, eps, precision, common_rounding, out);

    // An error in the mean moves the whole row, in units of its deviation, and widens the variance.
    // A running (Welford) variance also errs in proportion to it.
    const Slack shift =
        (precision.sum(terms) * (1 / count) + Slack{square(precision.arithmetic * mean)}) * scale;
    const Slack stretch{0, shift.noise / count, std::min(1.0, shift.noise + square(shift.drift))};
    const double stored_shift2 = square(precision.storage * mean * scale);
    const double u2 = square(precision.storage);
    for (size_t j = 0; j < x.size(); ++j) {
      Expected& element = out[j];
      const double scaled = element.value;
      element.value += bias[j];
      element.careful = element.careful + shared_by_row(shift) * weight[j] + stretch * scaled;
      element.careful.noise += u2 * square(scaled) + square(precision.arithmetic * bias[j]);
      element.staged = element.staged + Slack{0, stored_shift2} * weight[j] +
                       Slack{u2, 0, std::min(1.0, stored_shift2)} * scaled;
    }
  }
};

}  // namespace

const Op& layernorm_op() {
  static const Layernorm op;
  return op;
}

}  // namespace kg
