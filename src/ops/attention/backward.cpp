#include "ops/attention/backward.hpp"

#include <numeric>

#include "base/parallel.hpp"
#include "ops/exponentials.hpp"
#include "ops/gradients.hpp"

namespace kg {
namespace {

// A careful backward pass may do what flash attention does: take delta from the stored output, and
// round p and ds to storage before it multiplies by them. It must save each query's log-sum-exp in
// the accumulator's type, since an error there moves all of that query's probabilities one way.

Matrix centred(Matrix matrix) {
  const std::vector<double> means = matrix.column_means();
  for (int64_t i = 0; i < matrix.rows(); ++i)
    std::ranges::transform(matrix.row(i), means, matrix.row(i).begin(), std::minus<>());
  return matrix;
}

Matrix rows_of(const Matrix& matrix, std::span<const int64_t> rows) {
  Matrix result(std::ssize(rows), matrix.columns());
  for (int64_t i = 0; i < result.rows(); ++i)
    std::ranges::copy(matrix.row(rows[i]), result.row(i).begin());
  return result;
}

double sum_of_squares(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

// The share of the rows' energy that lies in their mean.
double likeness_of(const Matrix& rows) {
  const double all = sum_of_squares(rows.values());
  return all > 0 ? sum_of_squares(rows.column_means()) * static_cast<double>(rows.rows()) / all : 0;
}

}  // namespace

BackwardFacts::BackwardFacts(const Problem& problem, Tensors tensors)
    : inputs(std::move(tensors)),
      geometry(problem.params),
      precision(saved_precision(problem, "v")),
      bias(problem, inputs),
      rounding(problem, inputs),
      lengths(geometry.key_lengths(inputs)),
      k_repetition(chance_of_equal(inputs.at("k"))),
      q_repetition(chance_of_equal(inputs.at("q"))) {}

Pairs Pairs::transposed() const {
  Pairs result(0, 0);
  for (const auto part : {&Pairs::value, &Pairs::careful, &Pairs::staged, &Pairs::fragile})
    result.*part = (this->*part).transposed();
  return result;
}

KvHeadPass::Sizes::Sizes(const Matrix& matrix) : columns(matrix.squared().column_means()) {
  const double average = std::accumulate(columns.begin(), columns.end(), 0.0);
  for (int64_t i = 0; i < matrix.rows(); ++i)
    rows.push_back(average > 0 ? sum_of_squares(matrix.row(i)) / average : 0);
}

KvHeadPass::KvHeadPass(const BackwardFacts& facts, int64_t kv_head,
                       std::vector<QueryFacts>& queries)
    : facts_(facts),
      queries_(queries),
      k_(Matrix::read(facts.inputs.at("k"), kv_head * facts.geometry.kv_len,
                      facts.lengths[kv_head / facts.geometry.kv_heads])),
      v_(Matrix::read(facts.inputs.at("v"), kv_head * facts.geometry.kv_len, k_.rows())),
      k_mean_(k_.column_means()),
      k_sizes_(k_),
      centred_sizes_(centred(k_)),
      v_sizes_(v_) {
  const AttentionGeometry& g = facts.geometry;
  const int64_t rows = g.q_len * (g.heads / g.kv_heads);
  likeness_ = likeness_of(Matrix::read(facts.inputs.at("grad_out"), kv_head * rows, rows));
}

struct KvHeadPass::Pair {
  double p;
  Variance moved;   // of p, by the errors of its own score
  double rounded;   // of p, as an operand
  double dp_error;  // squared
};

// The scores err as in the forward reference.
KvHeadPass::Pair KvHeadPass::pair(const QueryFacts& query, int64_t key, double dot, double bias,
                                  double dp) const {
  const Precision& precision = facts_.precision;
  const double u2 = square(precision.storage);
  const double a2 = square(precision.arithmetic);
  const double narrowed2 = 2 * square(precision.operand);
  const double scaled = facts_.geometry.scale * dot;
  const double score = bias + scaled;
  const double p = std::exp(score - query.max) / query.total;
  const double terms2 = query.score_terms * k_sizes_.rows[key] + square(scaled);
  const double later2 = square(bias) + square(score - query.max);
  const double by_query = QueryRounding::variance(
      query.centred_terms * centred_sizes_.rows[key],
      facts_.geometry.scale * (dot - query.expected_dot), query.rounds_alike);
  const double careful = a2 * (query.depth * terms2 + later2 + 1) + narrowed2 * terms2 +
                         (query.tied ? 0 : u2 * by_query);
  const double staged =
      query.tied ? 0 : u2 * (terms2 + square(scaled) + later2 + (bias != 0 ? square(score) : 0));
  const double log_p = score - query.log_sum;
  return {p,
          {moved_probability(p, log_p, careful), moved_probability(p, log_p, staged)},
          u2 * p * p + square(std::min(p, precision.underflow)),
          (a2 * static_cast<double>(k_.columns()) + narrowed2) *
              (query.dp_terms * v_sizes_.rows[key] + square(dp))};
}

void KvHeadPass::measure(QueryFacts& query, std::span<const double> q,
                         std::span<const double> g) const {
  for (size_t d = 0; d < q.size(); ++d) {
    const double scaled2 = square(facts_.geometry.scale * q[d]);
    query.depth += q[d] != 0 ? 1 : 0;
    query.score_terms += scaled2 * k_sizes_.columns[d];
    query.centred_terms += scaled2 * centred_sizes_.columns[d];
    query.dp_terms += square(g[d]) * v_sizes_.columns[d];
  }
}

// The keys that a query favours resemble one another, so a rounded query moves them all one way.
double KvHeadPass::moved_by_query(const QueryFacts& query, std::span<const double> q,
                                  std::span<const double> expected_key) const {
  if (query.tied || query.total == 0) return 0;
  double terms = 0;
  double score = 0;
  for (size_t d = 0; d < q.size(); ++d) {
    const double term = facts_.geometry.scale * q[d] * (expected_key[d] - k_mean_[d]);
    terms += square(term);
    score += term;
  }
  const Precision& precision = facts_.precision;
  return (square(precision.storage) + square(precision.operand)) *
         QueryRounding::variance(terms, score, query.rounds_alike);
}

void KvHeadPass::learn(std::span<const int64_t> rows) const {
  std::vector<int64_t> unknown;
  std::ranges::copy_if(rows, std::back_inserter(unknown),
                       [&](int64_t row) { return !queries_[row].known; });
  const int64_t tile = std::clamp<int64_t>((1 << 16) / (length() + 1), 4, 64);
  parallel_for(std::ssize(unknown), tile, [&](int64_t begin, int64_t end) {
    learn_tile(std::span(unknown).subspan(begin, end - begin));
  });
}

void KvHeadPass::learn_tile(std::span<const int64_t> rows) const {
  const Precision& precision = facts_.precision;
  const double u2 = square(precision.storage);
  const double a2 = square(precision.arithmetic);
  const Matrix q = Matrix::gather(facts_.inputs.at("q"), rows);
  const Matrix g = Matrix::gather(facts_.inputs.at("grad_out"), rows);
  const Matrix dots = product_with_transposed(q, k_);
  const Matrix dp = product_with_transposed(g, v_);
  Matrix p(q.rows(), length());
  for (int64_t i = 0; i < q.rows(); ++i) {
    QueryFacts& query = queries_[rows[i]];
    query.known = true;
    const std::vector<double> bias = facts_.bias.of_query(rows[i], length());
    std::vector<double> scores = bias;
    for (int64_t j = 0; j < length(); ++j) {
      if (bias[j] != -INFINITY) scores[j] += facts_.geometry.scale * dots(i, j);
    }
    const Exponentials row(scores, precision);
    if (row.is_empty()) continue;
    std::ranges::copy(row.probabilities, p.row(i).begin());
    measure(query, q.row(i), g.row(i));
    query.max = row.max;
    query.total = row.terms.total;
    query.log_sum = row.log_sum();
    query.expected_dot = expected_value(row.probabilities, dots.row(i));
    query.rounds_alike = facts_.rounding.chance_of_alike(q.row(i));
    query.tied = are_tied(scores, row.max);
    query.flat = row.terms.count * sum_of_squares(row.probabilities) - 1 < 16 * u2;
    // Queries with like scores round their log-sum-exp alike.
    query.normalizer =
        shared_by_row(row.sum_error) + Slack{0, a2 * (1 + square(query.log_sum) / 4),
                                             2 * precision.accumulator * std::abs(query.log_sum)};

    std::vector<double> products(length());
    for (int64_t j = 0; j < length(); ++j)
      products[j] = bias[j] == -INFINITY ? 0 : p(i, j) * dp(i, j);
    const Terms terms = Terms::of(products);
    query.delta = terms.total;
    double lost = 0;
    for (int64_t j = 0; j < length(); ++j) {
      if (bias[j] == -INFINITY) continue;
      const Pair one = pair(query, j, dots(i, j), bias[j], dp(i, j));
      const double gap2 = square(dp(i, j) - query.delta);
      query.moved.careful += one.moved.careful;
      query.moved.staged += one.moved.staged;
      query.delta_error.careful +=
          one.moved.careful * gap2 + one.rounded * square(dp(i, j)) + square(one.p) * one.dp_error;
      query.delta_error.staged += one.moved.staged * gap2 + 2 * u2 * square(products[j]);
      if (one.p < 8 * precision.underflow) lost += std::min(one.p, precision.underflow) * dp(i, j);
    }
    const Slack summed = precision.dot(terms) + query.normalizer * query.delta;
    query.delta_error.careful += summed.noise + summed.shared;
    query.delta_drift = summed.drift + std::abs(lost) +
                        (query.flat ? precision.storage * std::abs(query.delta) : 0);
  }
  // Flash attention takes delta from the stored output, and may round each product too.
  const Matrix out = product(p, v_);
  const Matrix expected_keys = product(p, k_);
  const double step2 = 2 * u2 + a2 * static_cast<double>(length() + q.columns()) / 4;
  for (int64_t i = 0; i < q.rows(); ++i) {
    QueryFacts& query = queries_[rows[i]];
    query.moved.careful =
        std::max(query.moved.careful, moved_by_query(query, q.row(i), expected_keys.row(i)));
    double squares = 0;
    for (int64_t d = 0; d < q.columns(); ++d) squares += square(g(i, d) * out(i, d));
    query.delta_error.careful +=
        step2 * (squares + square(query.delta)) +
        square(precision.underflow) * (sum_of_squares(g.row(i)) + static_cast<double>(q.columns()));
  }
}

KvHeadPass::Block KvHeadPass::block(std::span<const int64_t> rows,
                                    std::span<const int64_t> keys) const {
  const Precision& precision = facts_.precision;
  const double u2 = square(precision.storage);
  const double a2 = square(precision.arithmetic);
  // ds may be multiplied by the scale before it is rounded.
  const double scale = std::abs(facts_.geometry.scale);
  const double least_ds = precision.underflow / (scale > 0 ? std::min(scale, 1.0) : 1);
  const Matrix dots =
      product_with_transposed(Matrix::gather(facts_.inputs.at("q"), rows), rows_of(k_, keys));
  const Matrix dps = product_with_transposed(Matrix::gather(facts_.inputs.at("grad_out"), rows),
                                             rows_of(v_, keys));
  Block block{{dots.rows(), dots.columns()}, {dots.rows(), dots.columns()}};
  auto& [p, ds] = block;
  for (int64_t i = 0; i < dots.rows(); ++i) {
    const QueryFacts& query = queries_[rows[i]];
    const std::vector<double> bias = facts_.bias.of_query(rows[i], length());
    for (int64_t j = 0; j < dots.columns(); ++j) {
      if (bias[keys[j]] == -INFINITY) continue;
      const double dp = dps(i, j);
      const Pair one = pair(query, keys[j], dots(i, j), bias[keys[j]], dp);
      const double p2 = square(one.p);
      const double gap = dp - query.delta;
      const double both2 = square(dp) + square(query.delta);
      p.value(i, j) = one.p;
      p.careful(i, j) =
          one.moved.careful + one.rounded +
          p2 * (query.moved.careful + query.normalizer.shared + square(query.normalizer.drift));
      p.staged(i, j) = one.moved.staged + p2 * (query.moved.staged + u2);
      p.fragile(i, j) = one.p < 4 * precision.underflow ? 1 : 0;
      const double value = ds.value(i, j) = one.p * gap;
      ds.careful(i, j) = p.careful(i, j) * square(gap) + p2 * (one.dp_error + a2 * both2) +
                         u2 * square(value) + square(std::min(std::abs(value), least_ds));
      ds.staged(i, j) =
          p.staged(i, j) * square(gap) + p2 * (u2 * both2 + square(precision.underflow));
      ds.fragile(i, j) = std::abs(value) < 4 * least_ds ? 1 : p.fragile(i, j);
    }
  }
  return block;
}

}  // namespace kg
