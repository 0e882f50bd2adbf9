#include "ops/exponentials.hpp"
#include "ops/gradients.hpp"

namespace kg {
namespace {

Expected logsumexp_of(const std::vector<double>& x, const Precision& precision) {
  const Exponentials row(x, precision);
  if (row.max == INFINITY || row.is_empty()) return {row.max};
  // A relative error of the sum is an absolute error of its logarithm.
  const double log_total2 = square(std::log(row.terms.total));
  Slack careful = row.sum_error;
  careful.noise += square(precision.arithmetic) * (1 + square(row.max) + log_total2);
  // Up to 1,024 parts of a row may be merged as logarithms, and each merge rounds a number of the
  // result's size.
  const double merges = std::min(row.terms.count, 1024.0);
  if (precision.operand == 0)
    careful.noise += square(precision.accumulator * row.log_sum()) * merges / 2;
  // PyTorch's own kernel stores x - max, its exponential, the sum and the logarithm.
  careful.noise += square(precision.storage) * (3 + 2 * log_total2);
  return {row.log_sum(), careful};
}

// g exp(x - out), where `out` may be the forward pass's stored result.
void logsumexp_gradient_row(const std::vector<double>& x, double upstream,
                            const Precision& precision, std::span<Expected> out) {
  const Expected total = logsumexp_of(x, precision);
  if (!std::isfinite(total.value)) {  // undefined: libraries give NaN or zeros
    std::ranges::fill(out, Expected{NAN});
    return;
  }
  const Exponentials row(x, precision);
  const double step2 = square(precision.storage) + square(precision.arithmetic);
  // Like rows have like results, so the stored one's error does not average out. How precise it has
  // to be is judged on the forward output.
  const double shift = precision.storage * std::abs(total.value) + total.careful.drift +
                       std::sqrt(total.careful.noise) / 2;
  for (size_t j = 0; j < x.size(); ++j) {
    if (x[j] == -INFINITY) continue;
    const double p = row.probabilities[j];
    const double exponent = x[j] - total.value;
    // However the result was rounded, it is no less than the largest logit.
    const double highest = std::exp(std::min(exponent + shift, x[j] - row.max));
    const double moved = std::max(highest - p, -p * std::expm1(-shift));
    const Slack relative =
        shared_by_row({total.careful.noise}) + Slack{step2 * (1 + square(exponent))};
    const Slack absolute{square(std::min(highest, precision.underflow)), 0, moved};
    out[j] = {upstream * p, (relative * highest + absolute) * upstream};
    if (p < 8 * precision.underflow)
      out[j].careful.drift += std::abs(upstream) * std::min(p, precision.underflow);
  }
}

class LogsumexpGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"x", "out"}; }
  double flops(const Problem& problem) const override {
    return 3.0 * problem.tensor("x").layout.count();
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& x = inputs.at("x");
    const Precision precision = saved_precision(problem, "x");
    const auto compute = [&](int64_t row, std::span<Expected> out) {
      logsumexp_gradient_row(read_row(x, row), inputs.at("grad_out").at(row), precision, out);
    };
    return {{"grad_x", expect_rows(rows.at("grad_x"), x.shape()[1], compute)}};
  }
};

class Logsumexp final : public Op {
 public:
  std::string_view name() const override { return "logsumexp"; }
  std::string_view summary() const override { return "log(sum(exp(x))) along each row"; }

  std::vector<ParamSpec> params() const override {
    return {size_param("rows"), size_param("cols")};
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const int64_t rows = params.integer("rows");
    const DType dtype = dtype_param(params);
    return {input_tensor("x", dtype, {rows, params.integer("cols")}),
            output_tensor("out", dtype, {rows}, {"row"})};
  }

  double flops(const Problem& problem) const override {
    return 4.0 * problem.tensor("x").layout.count();
  }

  Sampling sampling(const Problem& problem, const TensorSpec& /*output*/) const override {
    return {{0}, 50 * problem.params.number("cols") + 100};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& x = inputs.at("x");
    const Precision precision(problem, x.dtype());
    return reference_by_rows(rows, 1, [&](int64_t row, std::span<Expected> out) {
      out[0] = logsumexp_of(read_row(x, row), precision);
    });
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    return logit_probes(problem);
  }

  const Gradients* gradients() const override {
    static const LogsumexpGradients gradients;
    return &gradients;
  }
};

}  // namespace

const Op& logsumexp_op() {
  static const Logsumexp op;
  return op;
}

}  // namespace kg
