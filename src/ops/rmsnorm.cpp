#include "ops/norm.hpp"

namespace kg {
namespace {

class Rmsnorm final : public Norm {
 public:
  std::string_view name() const override { return "rmsnorm"; }
  std::string_view summary() const override {
    return "x / sqrt(mean(x^2) + eps) * weight along each row";
  }

  double flops(const Problem& problem) const override {
    return 4.0 * problem.tensor("x").layout.count();
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& x = inputs.at("x");
    const std::vector<double> weight = inputs.at("weight").values();
    const double eps = problem.params.number("eps");
    const Precision precision(problem, x.dtype());
    const double common_rounding = common_scale_rounding(problem, inputs);
    return reference_by_rows(rows, x.shape()[1], [&](int64_t row, std::span<Expected> out) {
      normalize(read_row(x, row), weight, eps, precision, common_rounding, out);
    });
  }
};

}  // namespace

const Op& rmsnorm_op() {
  static const Rmsnorm op;
  return op;
}

}  // namespace kg
