#include "ops/authoring.hpp"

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
    return reference_by_rows(rows, gates.shape()[1], [&](int64_t row, std::span<Expected> out) {
      std::ranges::transform(
          read_row(gates, row), read_row(inputs.at("up"), row), out.begin(),
          [&](double gate, double up) { return swiglu_of(gate, up, precision); });
    });
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    const double overflowing = problem.dtype() == DType::f64 ? 1024 : 128;  // where exp overflows
    const ProbeRule modest = normal_rule(0, 0.25);
    return {
        {"large gates", {{"gate", same_sign_rule(overflowing)}, {"up", modest}}},
        {"large negative gates", {{"gate", same_sign_rule(-overflowing)}, {"up", modest}}},
        {"widely spread gates", {{"gate", normal_rule(0, 6)}, {"up", modest}}},
        {"tiny gates", {{"gate", normal_rule(0, tiny_scale(problem))}}},
    };
  }
};

}  // namespace

const Op& swiglu_op() {
  static const Swiglu op;
  return op;
}

}  // namespace kg
