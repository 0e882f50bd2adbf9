#include "ops/transport/pulls.hpp"
#include "ops/transport/remembered.hpp"

namespace kg {
namespace {

Expected expected_of(const LogSum& sum, const Scoring& scoring) {
  if (!std::isfinite(sum.value)) return {sum.value};
  const Precision& precision = scoring.precision;
  // Rows that lean on the same point of y share the rounding of its norm.
  const Deviation scores = scoring.unit * sum.size;
  Slack careful = sum.sum_error;
  careful.noise += square(precision.arithmetic) * (1 + square(sum.log_total));
  careful.shared += square(scores.careful);
  const double staged = square(precision.storage) * (3 + 2 * square(sum.log_total));
  return {sum.value, careful, {staged, square(scores.staged)}};
}

class LseGradients final : public PairwiseGradients {
 public:
  std::vector<std::string> tensors() const override { return {"x", "y", "log_weights", "out"}; }

  Sampling sampling(const Problem& problem, const TensorSpec& gradient) const override {
    const double others = problem.params.number(gradient.gradient_of == "x" ? "m" : "n");
    return {{0}, others * pull_cost(problem) + 2000};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Scoring scoring(problem);
    const Cloud x(inputs.at("x"));
    const Cloud y(inputs.at("y"));
    const WeightedCloud of_y{y, inputs.at("log_weights").values(),
                             std::vector<Deviation>(y.count()), std::vector<double>(y.count(), 1)};
    const PointPairs pairs(scoring, x, y, of_y.bias);
    std::vector<double> upstream = inputs.at("grad_out").values();
    if (rows.size() == 1 && rows.contains("grad_x")) {
      const std::vector<int64_t>& points = rows.at("grad_x");
      const std::vector<LogSum> found = pairs.log_sums(points);
      std::vector<LogSum> sums(x.count());
      for (size_t i = 0; i < points.size(); ++i) sums[points[i]] = found[i];
      const WeightedCloud of_x = normalizing(scoring, x, sums, std::move(upstream));
      return gradients_of(scoring, of_x, of_y, rows);
    }
    // Any point of y needs the sum of every point of x, which takes one pass over all pairs.
    static Remembered<std::vector<LogSum>> last;
    const auto sums =
        last.get(problem, inputs, {"x", "y", "log_weights"}, [&] { return pairs.log_sums(); });
    return gradients_of(scoring, normalizing(scoring, x, *sums, std::move(upstream)), of_y, rows);
  }
};

class PairwiseLse final : public PairwiseOp {
 public:
  std::string_view name() const override { return "pairwise_lse"; }
  std::string_view summary() const override {
    return "out_i = log sum_j exp(log_weights_j - |x_i - y_j|^2 / epsilon)";
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const DType dtype = dtype_param(params);
    std::vector<TensorSpec> specs = clouds(params);
    specs.push_back(input_tensor("log_weights", dtype, {params.integer("m")}, {"point"}));
    specs.push_back(output_tensor("out", dtype, {params.integer("n")}, {"point"}));
    return specs;
  }

  double flops(const Problem& problem) const override {
    return problem.params.number("n") * problem.params.number("m") * pair_cost(problem);
  }

  Sampling sampling(const Problem& problem, const TensorSpec& /*output*/) const override {
    return {{0}, problem.params.number("m") * (pair_cost(problem) + 16) + 2000};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Scoring scoring(problem);
    const Cloud x(inputs.at("x"));
    const Cloud y(inputs.at("y"));
    const std::vector<double> log_weights = inputs.at("log_weights").values();
    ExpectedByOutput result;
    std::vector<Expected>& out = result["out"];
    out.reserve(rows.at("out").size());
    for (const LogSum& sum : PointPairs(scoring, x, y, log_weights).log_sums(rows.at("out")))
      out.push_back(expected_of(sum, scoring));
    return result;
  }

  const Gradients* gradients() const override {
    static const LseGradients gradients;
    return &gradients;
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    const int64_t m = problem.params.integer("m");
    const ProbeRule near = normal_rule(0, reach(problem) / 2);
    const auto weighted = [&](std::string name, ProbeRule weights) {
      return Probe{std::move(name),
                   {{"x", near}, {"y", near}, {"log_weights", std::move(weights)}}};
    };
    const double overflowing = overflowing_exponent(problem);
    // The probes of log weights that follow these show exp without the maximum, a dropped end, and
    // a NaN from a tile or a row that has no finite score.
    std::vector<Probe> probes = cloud_probes(problem);
    probes.push_back(weighted("log weights shifted far up", normal_rule(overflowing, 2)));
    probes.push_back(weighted("the first and last points dominant", [m](double draw, auto& index) {
      return index[0] == 0 || index[0] == m - 1 ? 20 : draw;
    }));
    probes.push_back(weighted("leading log weights of minus infinity", [m](double draw, auto& at) {
      return at[0] < (m - 1) * 3 / 4 ? -INFINITY : draw;
    }));
    probes.push_back(weighted("only log weights of minus infinity", normal_rule(-INFINITY, 0)));
    return probes;
  }
};

}  // namespace

const Op& pairwise_lse_op() {
  static const PairwiseLse op;
  return op;
}

}  // namespace kg
