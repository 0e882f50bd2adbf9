#include "ops/authoring.hpp"
#include "ops/gradients.hpp"

namespace kg {
namespace {

Expected swiglu_of(double gate, double up, const Precision& precision) {
  const double sigmoid = 1 / (1 + std::exp(-gate));
  const double value = gate * sigmoid * up;
  const double u2 = square(precision.storage);
  // The exponent's error grows with a negative gate. The sigmoid and the SiLU are both operands of
  // a product, so each may be rounded to storage.
  const Slack relative{square(precision.arithmetic) * (2 + square(gate * (1 - sigmoid))) + 2 * u2};
  // A sigmoid taken from tanh has an absolute error; a stored one may underflow.
  const double absolute = (precision.arithmetic / 2 + precision.underflow) * gate;
  const Slack floor{square(absolute) + square(precision.underflow)};
  return {value, relative * value + floor * up, Slack{2 * u2} * value};
}

// Where a factor's values repeat, so do the roundings of the operands made from it.
double operand_drift(const Tensor& factor, const Precision& precision) {
  return chance_of_equal(factor) > 0.05 ? 2 * precision.storage : 0;
}

// `pulled` is the upstream gradient times up.
Expected gate_gradient(double gate, double pulled, const Precision& precision) {
  const double sigmoid = 1 / (1 + std::exp(-gate));
  const double rest = 1 / (1 + std::exp(gate));
  const double bend = gate * sigmoid * rest;
  const double slope = sigmoid + bend;
  const double u2 = square(precision.storage);
  // The slope's two terms cancel near -1.28, and 1 - sigmoid does for a large gate.
  const double terms2 = square(sigmoid) + square(bend);
  const double by_sigmoid = 1 + std::abs(gate * (rest - sigmoid));
  const double sigmoid_error =
      precision.arithmetic * (1 + std::abs(bend)) + std::min(sigmoid, precision.underflow);
  const Slack careful{u2 * (2 * square(slope) + terms2) + square(sigmoid_error * by_sigmoid) +
                      square(precision.underflow)};
  const Slack staged{u2 * (terms2 + square(sigmoid * by_sigmoid))};
  return {pulled * slope, careful * pulled + Slack{square(precision.underflow)} * slope,
          staged * pulled};
}

class SwigluGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"gate", "up", "out"}; }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& gates = inputs.at("gate");
    const Precision precision(problem, gates.dtype());
    const double drift =
        std::max(operand_drift(gates, precision), operand_drift(inputs.at("up"), precision));
    ExpectedByOutput result;
    for (const auto& [name, wanted] : rows) {
      const bool of_up = name == "grad_up";
      result[name] =
          expect_rows(wanted, gates.shape()[1], [&](int64_t row, std::span<Expected> out) {
            const std::vector<double> gate = read_row(gates, row);
            const std::vector<double> up = read_row(inputs.at("up"), row);
            const std::vector<double> upstream = read_row(inputs.at("grad_out"), row);
            for (size_t j = 0; j < out.size(); ++j) {
              out[j] = of_up ? swiglu_of(gate[j], upstream[j], precision)
                             : gate_gradient(gate[j], upstream[j] * up[j], precision);
              out[j].careful.drift += drift * std::abs(out[j].value);
            }
          });
    }
    return result;
  }
};

class Swiglu final : public Op {
 public:
  std::string_view name() const override { return "swiglu"; }
  std::string_view summary() const override { return "gate * sigmoid(gate) * up"; }

  std::vector<ParamSpec> params() const override {
    return {size_param("rows"), size_param("cols")};
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const Shape shape{params.integer("rows"), params.integer("cols")};
    const DType dtype = dtype_param(params);
    return {input_tensor("gate", dtype, shape), input_tensor("up", dtype, shape),
            output_tensor("out", dtype, shape, {"row", "column"})};
  }

  double flops(const Problem& problem) const override {
    return 5.0 * problem.tensor("out").layout.count();
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& gates = inputs.at("gate");
    const Precision precision(problem, gates.dtype());
    const double drift = operand_drift(gates, precision);
    return reference_by_rows(rows, gates.shape()[1], [&](int64_t row, std::span<Expected> out) {
      std::ranges::transform(
          read_row(gates, row), read_row(inputs.at("up"), row), out.begin(),
          [&](double gate, double up) { return swiglu_of(gate, up, precision); });
      for (Expected& element : out) element.careful.drift += drift * std::abs(element.value);
    });
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    const double overflowing = overflowing_exponent(problem);
    // Large gates show an exp that overflows, on either side. Spread ones show a clamped or
    // approximate sigmoid, and tiny ones a stage with too little range.
    const ProbeRule modest = normal_rule(0, 0.25);
    return {
        {"large gates", {{"gate", same_sign_rule(overflowing)}, {"up", modest}}},
        {"large negative gates", {{"gate", same_sign_rule(-overflowing)}, {"up", modest}}},
        {"widely spread gates", {{"gate", normal_rule(0, 6)}, {"up", modest}}},
        {"tiny gates", {{"gate", normal_rule(0, tiny_scale(problem))}}},
    };
  }

  const Gradients* gradients() const override {
    static const SwigluGradients gradients;
    return &gradients;
  }
};

}  // namespace

const Op& swiglu_op() {
  static const Swiglu op;
  return op;
}

}  // namespace kg
