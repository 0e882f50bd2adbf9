#include "ops/exponentials.hpp"

namespace kg {
namespace {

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
};

}  // namespace

const Op& softmax_op() {
  static const Softmax op;
  return op;
}

}  // namespace kg
