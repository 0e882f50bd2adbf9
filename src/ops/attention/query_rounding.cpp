#include "ops/attention/query_rounding.hpp"

#include <array>
#include <bit>

#include "ops/matrix.hpp"

namespace kg {
namespace {

constexpr int significand_bits = 10;  // f16's and tf32's, which hold bf16's
constexpr int64_t sampled_queries = 8;
constexpr int64_t sampled_keys = 16;

double chance_of_equal_significands(std::span<const double> values) {
  std::array<uint32_t, 1 << significand_bits> seen{};
  double count = 0;
  double pairs = 0;
  for (const double value : values) {
    if (value == 0) continue;
    pairs += seen[(std::bit_cast<uint64_t>(value) >> (52 - significand_bits)) % seen.size()]++;
    count += 1;
  }
  return count > 1 ? 2 * pairs / (count * (count - 1)) : 0;
}

std::vector<int64_t> spread_over(int64_t first, int64_t count, int64_t most) {
  std::vector<int64_t> rows(std::min(count, most));
  for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = first + i * count / std::ssize(rows);
  return rows;
}

// The mean squared correlation between two keys' errors, were each element rounded its own way.
double correlation_of(std::span<const double> query, Matrix keys) {
  const std::vector<double> means = keys.column_means();
  for (int64_t j = 0; j < keys.rows(); ++j) {
    for (int64_t d = 0; d < keys.columns(); ++d) keys(j, d) = query[d] * (keys(j, d) - means[d]);
  }
  const Matrix covariance = product_with_transposed(keys, keys);
  double together = 0;
  double apart = 0;
  for (int64_t j = 0; j < keys.rows(); ++j) {
    for (int64_t other = 0; other < j; ++other) {
      together += square(covariance(j, other));
      apart += covariance(j, j) * covariance(other, other);
    }
  }
  return apart > 0 && std::isfinite(apart) ? together / apart : 0;
}

}  // namespace

// Wider types round less than they compute, and fp8 kernels keep the scale out of their operands.
QueryRounding::QueryRounding(const Problem& problem, const Tensors& inputs)
    : rounded_(bits_of(problem.tensor("q").layout.dtype) == 16 ||
               Precision(problem, problem.tensor("q").layout.dtype).operand > 0) {
  const Tensor& q = inputs.at("q");
  if (q.count() == 0) return;
  const AttentionGeometry g(problem.params);
  const int64_t count = g.batch * g.heads * g.q_len;
  const std::vector<int64_t> rows = spread_over(0, count, sampled_queries);
  const Matrix queries = Matrix::gather(q, rows);
  const Matrix columns = queries.transposed();
  // Twice, since the flattest of the queries give most keys most of their gradient.
  queries_alike_ = 2 / static_cast<double>(count);
  for (int64_t d = 0; d < columns.rows(); ++d)
    queries_alike_ += chance_of_alike(columns.row(d)) / static_cast<double>(columns.rows());
  queries_alike_ = std::min(1.0, queries_alike_);
  if (!rounded_) return;

  const std::vector<int64_t> lengths = g.key_lengths(inputs);
  for (int64_t i = 0; i < queries.rows(); ++i) {
    const int64_t kv_head = rows[i] / (g.q_len * (g.heads / g.kv_heads));
    const std::vector<int64_t> keys =
        spread_over(kv_head * g.kv_len, lengths[kv_head / g.kv_heads], sampled_keys);
    keys_alike_ += correlation_of(queries.row(i), Matrix::gather(inputs.at("k"), keys)) /
                   static_cast<double>(queries.rows());
  }
}

double QueryRounding::chance_of_alike(std::span<const double> query) const {
  return rounded_ ? chance_of_equal_significands(query) : 0;
}

// An error s that all of a query's probabilities share may make a sum over queries drift by the
// fraction 2 s sqrt(c). Here c, at most 1, is 2 over the number of queries, plus the chance that
// two of them round alike. So many distinct queries make the sharpest test. A rounding's root mean
// square is 0.43 of its bound, so this is between four and five deviations.
double QueryRounding::drift_of_shared(double variance) const {
  return 2 * std::sqrt(queries_alike_ * variance);
}

// With few queries in the call, a peaked softmax or keys that differ in few directions leave only a
// few draws of this error. A single draw at four and a half deviations is six times the variance
// that the limit allows, so the factor goes from 1 to 6.
double QueryRounding::margin(double concentration) const {
  return rounded_ ? 1 + 5 * queries_alike_ * std::max(keys_alike_, concentration) : 1;
}

}  // namespace kg
