#include "ops/transport/pulls.hpp"

#include "base/parallel.hpp"
#include "ops/transport/loops.hpp"

namespace kg {
namespace {

// The error of exp(log_p), no larger than 1, when log_p errs by about `error`. Once that is not
// small, pairs that should weigh nothing may come to weigh a lot.
double error_of_power(double p, double log_p, double error) {
  if (error < 0.03) return p * error;
  const double reach = log_p + 4 * error;
  return reach < -700 ? 0 : error * std::exp(std::min(reach, 0.0));
}

// One point's weights and their errors, and then its sums. It is reused from point to point.
class Row {
 public:
  Row(const Scoring& scoring, const WeightedCloud& own, const WeightedCloud& other)
      : scoring_(scoring),
        own_(own),
        other_(other),
        pairs_(scoring, own.cloud, other.cloud, other.bias),
        scores_(other.cloud.count()),
        weights_(scores_.size()),
        careful_(scores_.size()),
        staged_(scores_.size()) {}

  void move_to(int64_t point) {
    point_ = point;
    pairs_.score(point, scores_);
    weights_ = scores_;
    exponentiate_scores(weights_, -own_.bias[point]);
    whole_ = {.repetition = repetition_among(weights_)};
    for (size_t j = 0; j < weights_.size(); ++j) weigh(j);
    if (whole_.size > 0) whole_.relative = whole_.relative * (1 / whole_.size);
  }

  Expected mass() const { return expected(whole_.moments, 0, whole_.lost); }

  Expected pull(int64_t k) const {
    const double own = own_.cloud.coordinates(k, point_);
    const Moments moments =
        moments_of_gaps(own, other_.cloud.coordinates.row(k), weights_, careful_, staged_);
    const Expected sum = expected(moments, own, whole_.lost_far + whole_.lost * std::abs(own));
    const double scale = 2 / scoring_.epsilon;
    // In stages the sum may be stored before it is scaled.
    const Slack stored{square(scoring_.precision.underflow)};
    return {scale * sum.value, sum.careful * scale, (sum.staged + stored) * scale};
  }

 private:
  struct Totals {
    double repetition = 0;
    double count = 0;
    double size = 0;     // of the weights
    Moments moments;     // with every gap 1
    Deviation relative;  // the mean error of a weight
    Deviation lost;      // weights that may underflow
    Deviation lost_far;  // the same, each times its point's length
  };

  Deviation share_of_error(const WeightedCloud& side, int64_t point) const {
    return scoring_.unit * scoring_.size(side.cloud.norms[point], side.bias[point]) +
           side.bias_error[point];
  }

  // Turns p into the pair's weight.
  void weigh(int64_t j) {
    const Precision& precision = scoring_.precision;
    const double p = weights_[j];
    const double log_p = scores_[j] + own_.bias[point_];
    const double factor = own_.factor[point_] * other_.factor[j];
    const double size = std::abs(p * factor);
    // The two shares are bounds for whole scores. A weight's error is a difference between scores
    // and their log-sum, in which much of that cancels.
    const Deviation relative = (share_of_error(own_, point_) + share_of_error(other_, j)) * 0.4 +
                               Deviation{precision.arithmetic, precision.storage};
    // As the operand of a product, p may be rounded to storage. Fast exponentials give up early.
    const double least = std::max(precision.underflow, precision.accumulator * 0x1p-76);
    const Deviation coarse{std::abs(factor) * std::min(p, least),
                           std::min(size, least * std::max(1.0, scoring_.epsilon))};
    weights_[j] = p * factor;
    careful_[j] = square(std::abs(factor) * error_of_power(p, log_p, relative.careful) +
                         precision.storage * size + coarse.careful);
    staged_[j] = square(factor * error_of_power(p, log_p, relative.staged));
    const Deviation lost{p < least ? size : 0, coarse.staged};
    whole_.count += size != 0 ? 1 : 0;
    whole_.size += size;
    whole_.moments.total += weights_[j];
    whole_.moments.squares += square(size);
    whole_.moments.careful += careful_[j];
    whole_.moments.staged += staged_[j];
    whole_.relative = whole_.relative + relative * size;
    whole_.lost = whole_.lost + lost;
    whole_.lost_far = whole_.lost_far + lost * std::sqrt(other_.cloud.norms[j]);
  }

  // A kernel may sum weight * other and take own * mass away afterwards, or even assume the mass,
  // so errors follow `own` as well as the gaps.
  Expected expected(const Moments& gaps, double own, const Deviation& lost) const {
    const Precision& precision = scoring_.precision;
    const Moments& weights = whole_.moments;
    const double subtracted = std::abs(own * weights.total);
    const double total = std::abs(gaps.total) + subtracted;
    const double squares = 2 * (gaps.squares + square(own) * weights.squares);
    // What an error common to all the weights does, even where the gaps cancel.
    const double typical_gap = weights.squares > 0 ? std::sqrt(gaps.squares / weights.squares) : 0;
    const double coherent = std::max(total, std::abs(weights.total) * typical_gap);
    Slack careful = precision.dot({whole_.count, total, squares, total, whole_.repetition});
    careful.noise += gaps.careful + square(own) * weights.careful;
    careful.shared += square(whole_.relative.careful * coherent) +
                      whole_.repetition * square(precision.storage * total);
    careful.drift += lost.careful;
    return {gaps.total,
            careful,
            {gaps.staged + square(own) * weights.staged, square(whole_.relative.staged * coherent),
             lost.staged}};
  }

  const Scoring& scoring_;
  const WeightedCloud& own_;
  const WeightedCloud& other_;
  PointPairs pairs_;
  int64_t point_ = 0;
  std::vector<double> scores_;
  std::vector<double> weights_;
  std::vector<double> careful_;  // the squares of the weights' errors
  std::vector<double> staged_;
  Totals whole_;
};

}  // namespace

WeightedCloud normalizing(const Scoring& scoring, const Cloud& x, std::span<const LogSum> sums,
                          std::vector<double> factor) {
  WeightedCloud result{x, {}, {}, std::move(factor)};
  for (const LogSum& sum : sums) {
    // A row that has no weight has no gradient either: NaN, for which any answer passes.
    result.bias.push_back(std::isfinite(sum.value) ? -sum.value : NAN);
    const Deviation summing{std::sqrt(sum.sum_error.noise) + sum.sum_error.drift, 0};
    result.bias_error.push_back(scoring.unit * sum.size + summing);
  }
  return result;
}

ExpectedByOutput gradients_of(const Scoring& scoring, const WeightedCloud& x,
                              const WeightedCloud& y, const RowsByOutput& rows) {
  ExpectedByOutput result;
  for (const auto& entry : rows) {
    const std::vector<int64_t>& points = entry.second;
    const bool of_x = entry.first == "grad_x";
    const bool of_mass = entry.first == "grad_log_weights";
    const WeightedCloud& other = of_x ? y : x;
    const int64_t width = of_mass ? 1 : x.cloud.dimensions();
    std::vector<Expected>& out = result[entry.first];
    out.resize(points.size() * width);
    parallel_for(std::ssize(points), points_a_task(other.cloud), [&](int64_t begin, int64_t end) {
      Row row(scoring, of_x ? x : y, other);
      for (int64_t i = begin; i < end; ++i) {
        row.move_to(points[i]);
        for (int64_t k = 0; k < width; ++k) out[i * width + k] = of_mass ? row.mass() : row.pull(k);
      }
    });
  }
  return result;
}

double PairwiseGradients::flops(const Problem& problem) const {
  const auto wanted = [&](std::string_view name) { return problem.find(name) != nullptr; };
  const double passes =
      (wanted("grad_x") ? 1 : 0) + (wanted("grad_y") || wanted("grad_log_weights") ? 1 : 0);
  const Params& params = problem.params;
  return passes * params.number("n") * params.number("m") * (6 * params.number("d") + 6);
}

}  // namespace kg
