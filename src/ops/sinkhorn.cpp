#include <numeric>

#include "ops/transport/pulls.hpp"
#include "ops/transport/remembered.hpp"

namespace kg {
namespace {

// One cloud's potential, in units of epsilon.
struct Potential {
  explicit Potential(const Tensor& points) : cloud(points), values(cloud.count()) {}

  double log_count() const { return std::log(std::max<double>(cloud.count(), 1)); }
  // What its points add to the scores of the other cloud's.
  std::vector<double> bias() const {
    std::vector<double> result = values;
    for (double& value : result) value -= log_count();
    return result;
  }

  // The last update also keeps what the error model needs.
  void update(const Scoring& scoring, const Potential& other, bool is_last) {
    const std::vector<double> others_bias = other.bias();
    const PointPairs pairs(scoring, cloud, other.cloud, others_bias);
    if (!is_last) {
      std::ranges::transform(pairs.log_sum_values(), values.begin(), std::negate());
      return;
    }
    sums = pairs.log_sums();
    for (int64_t i = 0; i < cloud.count(); ++i) {
      imbalance += std::min(2.0, std::abs(std::expm1(values[i] + sums[i].value))) / cloud.count();
      values[i] = -sums[i].value;
    }
  }

  Cloud cloud;
  std::vector<double> values;
  std::vector<LogSum> sums;
  double imbalance = 0;  // the share of the mass that the last update moved
};

// The error of one value of a potential, in units of epsilon.
struct PotentialError {
  Deviation fresh;    // made by the last update
  Deviation carried;  // handed on by all the others
  Deviation uneven;   // what one of them hands on, less what it adds to every value alike
};

// An update never magnifies an error, but one that moves f up and g down is never undone either.
// Near convergence each iteration repeats the same roundings, so these add up in a line.
class Solution {
 public:
  Solution(const Problem& problem, const Tensors& inputs)
      : scoring(problem),
        f(inputs.at("x")),
        g(inputs.at("y")),
        iterations_(problem.params.integer("iterations")) {
    for (int64_t left = iterations_; left-- > 0;) {
      g.update(scoring, f, left == 0);
      f.update(scoring, g, left == 0);
    }
    double size = f.log_count() + g.log_count();
    double lost = 0;
    for (const Potential* side : {&f, &g}) {
      for (const LogSum& sum : side->sums) {
        size += std::abs(sum.value) / side->cloud.count();
        lost += sum.sum_error.drift / side->cloud.count();
      }
    }
    common_ = rounding() * size + Deviation{lost / 2, 0};
  }

  std::vector<Expected> expected(const Potential& side) const {
    std::vector<Expected> result;
    for (const LogSum& sum : side.sums) {
      const PotentialError error = error_of(sum);
      result.push_back(scaled(-sum.value, error.fresh + error.carried));
    }
    return result;
  }

  // A shift between f and g cancels in the cost, and so do other carried errors as far as the plan
  // is balanced.
  Expected expected_cost() const {
    double cost = 0;
    Deviation deviation;
    Slack summing;
    for (const Potential* side : {&f, &g}) {
      const double weight = 1 / std::max<double>(side->cloud.count(), 1);
      const Terms terms = Terms::of(side->values);
      cost += terms.total * weight;
      // A kernel may take the means of the potentials as it has stored them.
      const Slack stored{square(scoring.precision.storage) * terms.squares};
      summing = summing + (scoring.precision.sum(terms) + stored) * weight;
      for (const LogSum& sum : side->sums) {
        const PotentialError error = error_of(sum);
        deviation = deviation + (error.fresh + error.carried * imbalance()) * weight;
      }
    }
    Expected result = scaled(cost, deviation);
    result.careful = result.careful + summing * scoring.epsilon;
    return result;
  }

  // With g fixed, the cost is the mean of -epsilon times the last log-sums of x.
  ExpectedByOutput expected_gradients(double upstream, const RowsByOutput& rows) const {
    WeightedCloud of_y{g.cloud, g.bias(), {}, std::vector<double>(g.cloud.count(), 1)};
    // A shift of all of g leaves the plan as it is, and each update undoes much of the rest.
    for (const LogSum& sum : g.sums) {
      const PotentialError error = error_of(sum);
      of_y.bias_error.push_back(error.fresh * 0.5 + error.uneven * std::sqrt(iterations_));
    }
    const double factor = -scoring.epsilon * upstream / std::max<double>(f.cloud.count(), 1);
    const WeightedCloud of_x =
        normalizing(scoring, f.cloud, f.sums, std::vector<double>(f.cloud.count(), factor));
    return gradients_of(scoring, of_x, of_y, rows);
  }

  Scoring scoring;
  Potential f;
  Potential g;

 private:
  Deviation rounding() const { return {scoring.precision.accumulator, scoring.precision.storage}; }
  // It only shrinks, so the last update of f, from a plan whose columns were right, bounds it.
  double imbalance() const { return std::min(1.0, f.imbalance); }

  PotentialError error_of(const LogSum& sum) const {
    const Deviation summing{std::sqrt(sum.sum_error.noise), 0};
    const double size = sum.size + sum.log_total + 1;
    // Most of a distance's error is the same in both updates, where it acts as another cost and
    // does not pile up. What does is averaged over the points that share the mass.
    const Deviation uneven = (rounding() * size + summing * 0.25) * sum.concentration;
    return {scoring.unit * size + summing + Deviation{sum.sum_error.drift, 0},
            (uneven + common_) * static_cast<double>(iterations_), uneven};
  }

  Expected scaled(double value, const Deviation& deviation) const {
    const double epsilon = scoring.epsilon;
    return {epsilon * value,
            {0, square(epsilon * deviation.careful)},
            {0, square(epsilon * deviation.staged)}};
  }

  int64_t iterations_;
  Deviation common_;  // what an iteration may add to every value alike
};

std::shared_ptr<const Solution> solve(const Problem& problem, const Tensors& inputs) {
  static Remembered<Solution> last;
  return last.get(problem, inputs, {"x", "y"}, [&] { return Solution(problem, inputs); });
}

// Of the cost, with f and g held fixed. That is its whole gradient once they have converged.
class SinkhornGradients final : public PairwiseGradients {
 public:
  std::vector<std::string> tensors() const override { return {"x", "y", "cost"}; }

  Sampling sampling(const Problem& problem, const TensorSpec& /*gradient*/) const override {
    return {{}, problem.params.number("n") * problem.params.number("m") * pull_cost(problem) + 1};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    RowsByOutput every_point;
    for (const auto& [name, wanted] : rows) {
      std::vector<int64_t>& points = every_point[name];
      points.resize(wanted.empty() ? 0 : problem.tensor(name).layout.shape[0]);
      std::iota(points.begin(), points.end(), 0);
    }
    return solve(problem, inputs)
        ->expected_gradients(inputs.at("grad_out_cost").at(0), every_point);
  }
};

class Sinkhorn final : public PairwiseOp {
 public:
  std::string_view name() const override { return "sinkhorn"; }
  std::string_view summary() const override {
    return "the potentials and cost of entropic optimal transport between two clouds";
  }

  std::vector<ParamSpec> params() const override {
    std::vector<ParamSpec> specs = PairwiseOp::params();
    specs.push_back(integer_param("iterations", 50));
    return specs;
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const DType dtype = dtype_param(params);
    std::vector<TensorSpec> specs = clouds(params);
    specs.push_back(output_tensor("f", dtype, {params.integer("n")}, {"point"}));
    specs.push_back(output_tensor("g", dtype, {params.integer("m")}, {"point"}));
    specs.push_back(output_tensor("cost", dtype, {}));
    return specs;
  }

  void check(const Problem& problem) const override {
    PairwiseOp::check(problem);
    if (problem.params.integer("iterations") < 1)
      throw Error("[sinkhorn] expected at least one iteration, since g has no value before it");
  }

  double flops(const Problem& problem) const override {
    const Params& params = problem.params;
    return 2 * params.number("iterations") * params.number("n") * params.number("m") *
           pair_cost(problem);
  }

  // Every element needs all the iterations over all pairs, so each output is one row. Each probe
  // costs as much again, which is why large cases turn them off.
  Sampling sampling(const Problem& problem, const TensorSpec& /*output*/) const override {
    return {{}, flops(problem) + 1};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& /*rows*/) const override {
    const auto solution = solve(problem, inputs);
    return {{"f", solution->expected(solution->f)},
            {"g", solution->expected(solution->g)},
            {"cost", {solution->expected_cost()}}};
  }

  const Gradients* gradients() const override {
    static const SinkhornGradients gradients;
    return &gradients;
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    const double unit = reach(problem);
    // The first points of the two clouds then see only each other, and so do the last.
    const auto ends_apart = [unit](int64_t count) -> ProbeRule {
      return [unit, count](double draw, const Shape& index) {
        return unit * (draw + (index[0] == count - 1 ? 6 : index[0] == 0 ? -6 : 0));
      };
    };
    std::vector<Probe> probes = cloud_probes(problem);
    probes.push_back({"the first and last points far from the rest",
                      {{"x", ends_apart(problem.params.integer("n"))},
                       {"y", ends_apart(problem.params.integer("m"))}}});
    probes.push_back({"clouds too wide to converge, so that every iteration counts",
                      {{"x", normal_rule(0, 12 * unit)}, {"y", normal_rule(12 * unit, 6 * unit)}}});
    return probes;
  }
};

}  // namespace

const Op& sinkhorn_op() {
  static const Sinkhorn op;
  return op;
}

}  // namespace kg
