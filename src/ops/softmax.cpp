#include "ops/exponentials.hpp"
#include "ops/gradients.hpp"

namespace kg {
namespace {

// A probability's error is relative, however small it is: that of the row's sum, and that of its
// own exponent. With `staged_log_sum`, a kernel may take exp(x - logsumexp(x)) from a stored
// logarithm.
void softmax_row(const std::vector<double>& x, const Precision& precision, bool staged_log_sum,
                 std::span<Expected> out) {
  const Exponentials row(x, precision);
  if (row.is_empty()) {  // undefined: libraries give NaN or zeros
    std::ranges::fill(out, Expected{NAN});
    return;
  }
  const double a2 = square(precision.arithmetic);
  const double u2 = square(precision.storage);
  // The reciprocal of the sum is a product's operand, so it may be rounded to storage.
  Slack row_error = shared_by_row(row.sum_error);
  row_error.shared += a2 * (1 + square(row.log_sum()) / 4) + u2;
  const double staged_shared = u2 * (1 + (staged_log_sum ? square(row.log_sum()) : 0));
  for (size_t j = 0; j < x.size(); ++j) {
    const double p = row.probabilities[j];
    if (p == 0) continue;
    // An error in the exponent, from x - max or from x * log2(e), is a relative error of p.
    const double gap2 = square(x[j] - row.max);
    Slack careful = (row_error + Slack{a2 * (1 + gap2 + square(x[j]) / 4) + u2}) * p;
    careful.noise += square(precision.underflow / row.terms.total);
    out[j] = {p, careful, Slack{u2 * (1 + gap2), staged_shared} * p};
  }
}

// p (g - sum(g p)), where p may be the forward pass's stored result.
void softmax_gradient_row(const std::vector<double>& x, const std::vector<double>& upstream,
                          const Precision& precision, bool staged_log_sum,
                          std::span<Expected> out) {
  softmax_row(x, precision, staged_log_sum, out);
  const double u2 = square(precision.storage);
  std::vector<double> products(x.size());
  Expected mean;
  std::vector<double> probabilities(x.size());
  std::ranges::transform(out, probabilities.begin(), &Expected::value);
  const Terms weights = Terms::of(probabilities);
  const double concentration = weights.squares;
  // Probabilities within a few last places of one another are all rounded the same way.
  const bool flat = weights.count * concentration - 1 < 16 * u2;
  // So are equal ones, which may drift by one rounding times the chance that two are equal. That
  // counts twice, since the larger of two values carries the gradient.
  const double rounded_alike = flat ? 1 : std::min(1.0, 2 * weights.repetition);
  Slack careful_common;  // relative errors of the whole row
  Slack staged_common;
  for (size_t j = 0; j < x.size(); ++j) {
    Expected& p = out[j];
    const double lost = std::min(p.value, precision.underflow);
    p.careful = p.careful + Slack{u2 * square(p.value) + square(lost), 0,
                                  rounded_alike * precision.storage * p.value};
    if (p.value < 8 * precision.underflow) p.careful.drift += lost;
    products[j] = upstream[j] * p.value;
    mean.careful.noise += square(upstream[j]) * p.careful.noise + u2 * square(products[j]);
    mean.careful.drift += std::abs(upstream[j]) * p.careful.drift;
    mean.staged.noise += square(upstream[j]) * p.staged.noise + square(precision.underflow);
    careful_common.shared += p.careful.shared / concentration;
    staged_common.shared += p.staged.shared / concentration;
  }
  const Terms terms = Terms::of(products);
  mean.value = terms.total;
  // Few distinct probabilities mean few distinct roundings.
  careful_common.shared += u2 + square(precision.arithmetic);
  mean.careful = shared_by_row(mean.careful + precision.sum(terms) + careful_common * mean.value);
  mean.staged = shared_by_row(mean.staged + staged_common * mean.value);
  for (size_t j = 0; j < x.size(); ++j) {
    const Expected p = out[j];
    const double gap = upstream[j] - mean.value;
    const Slack two_terms{square(products[j]) + square(p.value * mean.value)};
    out[j] = {p.value * gap,
              p.careful * gap + mean.careful * p.value + two_terms * precision.arithmetic +
                  Slack{u2} * (p.value * gap),
              p.staged * gap + mean.staged * p.value + two_terms * precision.storage};
  }
}

class SoftmaxGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"x", "out"}; }
  double flops(const Problem& problem) const override {
    return 4.0 * problem.tensor("x").layout.count();
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& x = inputs.at("x");
    const Precision precision = saved_precision(problem, "x");
    const auto compute = [&](int64_t row, std::span<Expected> out) {
      softmax_gradient_row(read_row(x, row), read_row(inputs.at("grad_out"), row), precision,
                           problem.storage_intermediates, out);
    };
    return {{"grad_x", expect_rows(rows.at("grad_x"), x.shape()[1], compute)}};
  }
};

class Softmax final : public Op {
 public:
  std::string_view name() const override { return "softmax"; }
  std::string_view summary() const override { return "exp(x) / sum(exp(x)) along each row"; }

  std::vector<ParamSpec> params() const override {
    return {size_param("rows"), size_param("cols")};
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const Shape shape{params.integer("rows"), params.integer("cols")};
    const DType dtype = dtype_param(params);
    return {input_tensor("x", dtype, shape), output_tensor("out", dtype, shape, {"row", "column"})};
  }

  double flops(const Problem& problem) const override {
    return 5.0 * problem.tensor("x").layout.count();
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& x = inputs.at("x");
    const Precision precision(problem, x.dtype());
    return reference_by_rows(rows, x.shape()[1], [&](int64_t row, std::span<Expected> out) {
      softmax_row(read_row(x, row), precision, problem.storage_intermediates, out);
    });
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    return logit_probes(problem);
  }

  const Gradients* gradients() const override {
    static const SoftmaxGradients gradients;
    return &gradients;
  }
};

}  // namespace

const Op& softmax_op() {
  static const Softmax op;
  return op;
}

}  // namespace kg
