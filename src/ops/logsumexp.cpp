#include "ops/exponentials.hpp"

namespace kg {
namespace {

Expected logsumexp_of(const std::vector<double>& x, const Precision& precision) {
  const Exponentials row(x, precision);
  if (row.max == INFINITY || row.is_empty()) return {row.max};
  // A relative error of the sum is an absolute error of its logarithm.
  const double log_total2 = square(std::log(row.terms.total));
  Slack careful = row.sum_error;
  careful.noise += square(precision.arithmetic) * (1 + square(row.max) + log_total2);
  // Parts of a row may be merged as logarithms, and each merge rounds a number of the result's
  // size.
  const double merges = std::min(row.terms.count, 1024.0);
  if (precision.operand == 0)
    careful.noise += square(precision.accumulator * row.log_sum()) * merges / 2;
  // PyTorch's own kernel stores x - max, its exponential, the sum and the logarithm.
  careful.noise += square(precision.storage) * (3 + 2 * log_total2);
  return {row.log_sum(), careful};
}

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
};

}  // namespace

const Op& logsumexp_op() {
  static const Logsumexp op;
  return op;
}

}  // namespace kg
