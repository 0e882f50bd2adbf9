#include "ops/transport/pairs.hpp"

#include <array>
#include <numeric>

#include "base/parallel.hpp"
#include "base/random.hpp"
#include "ops/transport/loops.hpp"

namespace kg {
namespace {

bool is_narrow(const Problem& problem) {
  return has_narrow_range(problem) || info(problem.dtype()).largest < 1e5;
}

}  // namespace

double repetition_among(std::span<const double> terms) {
  std::array<double, 64> sample;
  const size_t count = std::min(sample.size(), terms.size());
  for (size_t i = 0; i < count; ++i) sample[i] = terms[i * terms.size() / count];
  return Terms::of(std::span(sample).first(count)).repetition;
}

Cloud::Cloud(const Tensor& points)
    : coordinates(points.shape()[1], points.shape()[0]), norms(points.shape()[0]) {
  for (int64_t i = 0; i < count(); ++i) {
    const std::vector<double> point = read_row(points, i);
    for (int64_t k = 0; k < dimensions(); ++k) {
      coordinates(k, i) = point[k];
      norms[i] += square(point[k]);
    }
  }
}

std::vector<double> Cloud::point(int64_t index) const {
  std::vector<double> values(dimensions());
  for (int64_t k = 0; k < dimensions(); ++k) values[k] = coordinates(k, index);
  return values;
}

// A score's budget is `unit` times (|x|^2 + |y|^2) / epsilon + |bias|. That lets f32 pass at a
// small epsilon, and still fails a cross term in tf32 unless `accumulate` allows it. A staged
// kernel may round scores to the dtype, so in f16 and bf16 the loose budget alone may then let
// anything pass.
Scoring::Scoring(const Problem& problem)
    : epsilon(problem.params.number("epsilon")),
      precision(problem, problem.tensor("x").layout.dtype) {
  // A few roundings, three sums of d terms as random walks, and d / 8 for tensor cores, which cut
  // their sums, and for equal coordinates, which round alike.
  const double d = problem.params.number("d");
  unit.careful = precision.accumulator * (std::sqrt(16 + 2 * d) + d / 8) + precision.operand;
  // In stages, the norms, the product, the distance and the score are each rounded.
  unit.staged = 2 * precision.storage;
}

void PointPairs::for_each(int64_t count,
                          const std::function<void(int64_t, std::span<double>)>& visit) const {
  parallel_for(count, points_a_task(other_), [&](int64_t begin, int64_t end) {
    std::vector<double> scratch(other_.count());
    for (int64_t i = begin; i < end; ++i) visit(i, scratch);
  });
}

double PointPairs::score(int64_t point, std::span<double> scores) const {
  return score_pairs(own_.point(point), other_.coordinates, bias_, scoring_.epsilon, scores);
}

std::vector<double> PointPairs::log_sum_values() const {
  std::vector<double> values(own_.count());
  for_each(own_.count(), [&](int64_t i, std::span<double> scores) {
    const double max = score(i, scores);
    const double shift = std::isfinite(max) ? max : 0;
    values[i] = shift + std::log(exponentiate_scores(scores, shift));
  });
  return values;
}

LogSum PointPairs::log_sum(int64_t point, std::span<double> terms) const {
  const double max = score(point, terms);
  if (!std::isfinite(max)) return {std::log(exponentiate_scores(terms, 0))};
  const double total = exponentiate_scores(terms, max);
  // A term below the sum's last place is lost; larger ones round either way.
  const auto [count, squares, norms, biases, absorbed] =
      total_terms(terms, other_.norms, bias_, scoring_.precision.accumulator * total);
  const double repetition = repetition_among(terms);
  Slack sum_error = scoring_.precision.sum({count, total, squares, total, repetition});
  sum_error.drift += absorbed;
  return {.value = max + std::log(total),
          .size = scoring_.size(own_.norms[point] + norms / total, biases / total),
          .log_total = std::log(total),
          .concentration = std::sqrt(std::min(1.0, squares / square(total) + repetition)),
          .sum_error = sum_error * (1 / total)};
}

std::vector<LogSum> PointPairs::log_sums(std::span<const int64_t> points) const {
  std::vector<LogSum> sums(points.size());
  for_each(std::ssize(points),
           [&](int64_t i, std::span<double> terms) { sums[i] = log_sum(points[i], terms); });
  return sums;
}

std::vector<LogSum> PointPairs::log_sums() const {
  std::vector<int64_t> points(own_.count());
  std::iota(points.begin(), points.end(), 0);
  return log_sums(points);
}

std::vector<ParamSpec> PairwiseOp::params() const {
  return {size_param("n"), size_param("m"), size_param("d"), number_param("epsilon")};
}

void PairwiseOp::check(const Problem& problem) const {
  Op::check(problem);
  const double epsilon = problem.params.number("epsilon");
  if (!(epsilon > 0) || std::isinf(epsilon))
    throw Error("[{}] expected a finite epsilon above 0 but got {}", name(), epsilon);
}

Params PairwiseOp::other_scalars(const Problem& problem) const {
  return {{"epsilon", 3 * problem.params.number("epsilon")}};
}

std::vector<TensorSpec> PairwiseOp::clouds(const Params& params) {
  const DType dtype = dtype_param(params);
  const int64_t d = params.integer("d");
  return {input_tensor("x", dtype, {params.integer("n"), d}, {"point", "coordinate"}),
          input_tensor("y", dtype, {params.integer("m"), d}, {"point", "coordinate"})};
}

double PairwiseOp::reach(const Problem& problem) {
  // The probes' costs are up to some thousand times this.
  const double largest_norm = is_narrow(problem) ? 8 : INFINITY;
  const double norm = std::min(problem.params.number("epsilon"), largest_norm);
  return std::sqrt(norm / std::max(problem.params.number("d"), 1.0));
}

std::vector<Probe> PairwiseOp::cloud_probes(const Problem& problem) {
  const double unit = reach(problem);
  const ProbeRule near = normal_rule(0, unit);
  // Scores go below the finite numbers that stand for minus infinity, where the dtype reaches.
  const ProbeRule far = normal_rule((is_narrow(problem) ? 12 : 384) * unit, unit);
  // The cross term is then 128 times epsilon, and a narrow product's error shows.
  const ProbeRule off_centre = normal_rule(8 * unit, unit);
  const ProbeRule by_index = [unit](double, const Shape& index) {
    return unit * (static_cast<double>(mix(mix(index[0] + 1) + index[1]) >> 11) * 0x1p-50 - 4);
  };
  return {
      {"points within reach of one another", {{"x", near}, {"y", near}}},
      {"points away from the origin", {{"x", off_centre}, {"y", off_centre}}},
      {"two clouds far apart", {{"x", near}, {"y", far}}},
      {"points that coincide", {{"x", by_index}, {"y", by_index}}},
  };
}

}  // namespace kg
