#include "ops/rounding_trials.hpp"

#include <bit>
#include <numeric>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace kg {
namespace {

struct Sums {
  explicit Sums(const Matrix& matrix) : rows(matrix.rows()), columns(matrix.columns()) {
    for (int64_t i = 0; i < matrix.rows(); ++i) {
      for (int64_t j = 0; j < matrix.columns(); ++j) {
        rows[i] += matrix(i, j);
        columns[j] += matrix(i, j);
      }
    }
  }

  std::vector<double> rows;
  std::vector<double> columns;
};

// A few trials tell little of one element, but much of its row, its column and the whole.
std::vector<Expected> expectations(const Matrix& exact, const Matrix& variances, double sources) {
  const Sums sums(variances);
  const double total = std::accumulate(sums.rows.begin(), sums.rows.end(), 0.0);
  const double average = total / static_cast<double>(exact.values().size());
  // The errors of a few roundings, or of a few elements, are neither independent nor centred.
  const double few = 1 / std::min(sources, static_cast<double>(exact.values().size()));
  std::vector<Expected> elements;
  elements.reserve(exact.values().size());
  for (int64_t i = 0; i < exact.rows(); ++i) {
    for (int64_t j = 0; j < exact.columns(); ++j) {
      const double typical = total > 0 ? sums.rows[i] / total * sums.columns[j] : 0;
      const double variance = (variances(i, j) + typical + average / 2) / 2;
      const Slack slack{variance, variance / 8, 3 * std::sqrt(variance * few)};
      elements.push_back({exact(i, j), slack, slack});
    }
  }
  return elements;
}

}  // namespace

// The draw depends on the value alone, since equal values are rounded alike.
double TrialArithmetic::disturbed(double value, double variance) const {
  if (trial_ == 0 || !std::isfinite(value)) return value;
  constexpr int ignored_bits = 20;  // those in which fp64's own errors lie
  const uint64_t bits = mix(mix(trial_) + (std::bit_cast<uint64_t>(value) >> ignored_bits));
  const double uniform = static_cast<double>(bits >> 11) * 0x1p-52 - 1;
  return value + uniform * std::sqrt(3 * variance);
}

double TrialArithmetic::variance_of_storing(double value) const {
  const double relative =
      square(precision_.storage) + square(precision_.arithmetic) + square(precision_.operand);
  return relative * square(value) + square(std::min(std::abs(value), precision_.underflow));
}

double TrialArithmetic::summed(const Terms& terms) const {
  if (trial_ == 0) return terms.total;
  const Slack slack = precision_.dot(terms);
  return disturbed(terms.total,
                   slack.noise + square(slack.drift) + variance_of_storing(terms.total));
}

Matrix TrialArithmetic::product(const Matrix& a, const Matrix& b) const {
  Matrix result = kg::product(a, b);
  if (trial_ == 0 || a.columns() == 0) return result;
  const auto depth = static_cast<double>(a.columns());
  const std::vector<double> left = Sums(a.squared()).rows;
  const std::vector<double> right = Sums(b.squared()).columns;
  for (int64_t i = 0; i < result.rows(); ++i) {
    for (int64_t j = 0; j < result.columns(); ++j)
      result(i, j) = summed({depth, result(i, j), left[i] * right[j] / depth, 0, repetition_});
  }
  return result;
}

ExpectedByOutput expect_by_trials(
    const Trials& trials, const std::function<MatricesByName(const TrialArithmetic&)>& chain) {
  // With the exact run, that makes three to six passes for each set of values, and more if tiny.
  const double fewest = trials.flops > 1e9 ? 2 : 5;
  const auto count = static_cast<int>(std::clamp(2e6 / (trials.flops + 1), fewest, 24.0));
  std::vector<MatricesByName> runs(1 + count);
  parallel_for(std::ssize(runs), 1, [&](int64_t trial, int64_t /*end*/) {
    runs[trial] = chain({trials.precision, trials.repetition, static_cast<int>(trial)});
  });
  ExpectedByOutput result;
  for (const auto& [name, exact] : runs.front()) {
    Matrix variances(exact.rows(), exact.columns());
    for (int trial = 1; trial <= count; ++trial) {
      const std::span<const double> got = runs[trial].at(name).values();
      for (size_t i = 0; i < got.size(); ++i) {
        const double error = got[i] - exact.values()[i];
        if (std::isfinite(error)) variances.values()[i] += square(error) / count;
      }
    }
    result[name] = expectations(exact, variances, trials.sources);
  }
  return result;
}

}  // namespace kg
