// Holds what the references of `pairwise_lse` and `sinkhorn` share: a log-sum-exp over all pairs of
// two clouds of points, and its error.
#pragma once

#include "ops/authoring.hpp"
#include "ops/matrix.hpp"

namespace kg {

// A tensor of points, [count, dimensions].
struct Cloud {
  explicit Cloud(const Tensor& points);

  int64_t count() const { return coordinates.columns(); }
  int64_t dimensions() const { return coordinates.rows(); }
  std::vector<double> point(int64_t index) const;

  Matrix coordinates;         // one row a dimension
  std::vector<double> norms;  // squared
};

// How many points are worth a parallel task, each meeting all of `other`.
inline int64_t points_a_task(const Cloud& other) { return 16 + (1 << 16) / (other.count() + 64); }

// Terms::repetition, at a fraction of the cost of Terms::of on all of them.
double repetition_among(std::span<const double> terms);

// The scale of an error, split as in Expected.
struct Deviation {
  double careful = 0;
  double staged = 0;

  Deviation operator+(const Deviation& other) const {
    return {careful + other.careful, staged + other.staged};
  }
  Deviation operator*(double factor) const { return {careful * factor, staged * factor}; }
};

// What the two ops have in common: the score of a pair is a bias less |x - y|^2 / epsilon.
struct Scoring {
  explicit Scoring(const Problem& problem);

  // A kernel may expand the distance as |x|^2 + |y|^2 - 2 x.y, so a score's error follows the sizes
  // of its parts, however small the distance. This is one point's share of them.
  double size(double norm, double bias) const {
    return norm / epsilon + (std::isfinite(bias) ? std::abs(bias) : 0);
  }

  double epsilon;
  Precision precision;
  Deviation unit;  // a score's error over its size
};

// One point's log-sum-exp over the other cloud.
struct LogSum {
  double value = 0;
  double size = 0;           // of its scores, weighted by their probabilities
  double log_total = 0;      // the value less the largest score
  double concentration = 0;  // how much of the terms' separate errors survives averaging: 0 to 1
  Slack sum_error;           // relative
};

// Every point of one cloud against all of another. The arguments must outlive it.
class PointPairs {
 public:
  PointPairs(const Scoring& scoring, const Cloud& own, const Cloud& other,
             std::span<const double> bias)
      : scoring_(scoring), own_(own), other_(other), bias_(bias) {}

  // For every point, without the error model.
  std::vector<double> log_sum_values() const;
  std::vector<LogSum> log_sums(std::span<const int64_t> points) const;
  std::vector<LogSum> log_sums() const;

  // Returns the largest.
  double score(int64_t point, std::span<double> scores) const;

 private:
  // Calls visit(i, scratch) in parallel for i below `count`, with room for one point's scores.
  void for_each(int64_t count, const std::function<void(int64_t, std::span<double>)>& visit) const;
  LogSum log_sum(int64_t point, std::span<double> terms) const;

  const Scoring& scoring_;
  const Cloud& own_;
  const Cloud& other_;
  std::span<const double> bias_;
};

// An op on two clouds, "x" and "y".
class PairwiseOp : public Op {
 public:
  std::vector<ParamSpec> params() const override;
  void check(const Problem& problem) const override;
  Params other_scalars(const Problem& problem) const override;

 protected:
  static std::vector<TensorSpec> clouds(const Params& params);
  // The arithmetic of one score and its exponential.
  static double pair_cost(const Problem& problem) { return 3 * problem.params.number("d") + 4; }
  // The deviation of coordinates at which |x|^2 is about epsilon, where the dtype has room.
  static double reach(const Problem& problem);
  // Probes that edit only the two clouds.
  static std::vector<Probe> cloud_probes(const Problem& problem);
};

}  // namespace kg
