// Computes the fp64 truth and the error model of attention's backward pass, for each pair of query
// and key. With p the probabilities and g the upstream gradient:
//   dp = g v^T    delta = sum(g out)    ds = p (dp - delta)
//   grad_q = scale ds k    grad_k = scale ds^T q    grad_v = p^T g    grad_mask = ds
#pragma once

#include "ops/attention/query_rounding.hpp"
#include "ops/matrix.hpp"

namespace kg {

// What the whole call has in common.
struct BackwardFacts {
  BackwardFacts(const Problem& problem, Tensors tensors);

  Tensors inputs;
  AttentionGeometry geometry;
  Precision precision;
  ScoreBias bias;
  QueryRounding rounding;
  std::vector<int64_t> lengths;
  double k_repetition;
  double q_repetition;
};

// Squared errors, as in Expected.
struct Variance {
  double careful = 0;
  double staged = 0;
};

// What a kernel keeps of one query's forward pass, and how far that may be off.
struct QueryFacts {
  bool known = false;
  bool tied = false;  // see are_tied()
  bool flat = false;  // nearly equal probabilities are all rounded the same way
  double max = -INFINITY;
  double total = 0;
  double log_sum = 0;
  double expected_dot = 0;
  double rounds_alike = 0;  // the chance, for two of its elements
  double delta = 0;
  Variance delta_error;
  double delta_drift = 0;
  Variance moved;    // of the probabilities' sum, and so relative for each of them
  Slack normalizer;  // relative

  // Sizes that stand in for sums over the head's columns, which would each cost a product.
  double depth = 0;
  double score_terms = 0;    // sum((scale q k)^2) for a key of average size
  double centred_terms = 0;  // the same for k less its mean
  double dp_terms = 0;
};

// A value for each pair of query and key, with errors that differ from pair to pair.
struct Pairs {
  Pairs(int64_t rows, int64_t columns)
      : value(rows, columns),
        careful(rows, columns),
        staged(rows, columns),
        fragile(rows, columns) {}
  Pairs transposed() const;

  Matrix value, careful, staged;
  Matrix fragile;  // 1 where it, or the probability in it, may underflow
};

// The backward pass of one KV head. Queries are named by their rows in q, and keys by their index.
class KvHeadPass {
 public:
  // `queries` has a place for every row of q, and keeps what is learnt.
  KvHeadPass(const BackwardFacts& facts, int64_t kv_head, std::vector<QueryFacts>& queries);

  int64_t length() const { return k_.rows(); }
  const Matrix& keys() const { return k_; }
  // How alike the upstream gradient's rows are, from 0 to 1. Like rows make like errors.
  double likeness() const { return likeness_; }

  // Runs the forward pass for those of these queries that have not had it.
  void learn(std::span<const int64_t> rows) const;

  struct Block {
    Pairs p;
    Pairs ds;  // without the error of delta, which is common to a query
  };
  // For queries that have been learnt, and valid keys.
  Block block(std::span<const int64_t> rows, std::span<const int64_t> keys) const;

 private:
  struct Pair;

  void learn_tile(std::span<const int64_t> rows) const;
  void measure(QueryFacts& query, std::span<const double> q, std::span<const double> g) const;
  double moved_by_query(const QueryFacts& query, std::span<const double> q,
                        std::span<const double> expected_key) const;
  Pair pair(const QueryFacts& query, int64_t key, double dot, double bias, double dp) const;

  const BackwardFacts& facts_;
  std::vector<QueryFacts>& queries_;
  Matrix k_, v_;
  std::vector<double> k_mean_;
  // Each row's squared size over the average, and each column's mean square.
  struct Sizes {
    explicit Sizes(const Matrix& matrix);
    std::vector<double> rows, columns;
  } k_sizes_, centred_sizes_, v_sizes_;
  double likeness_ = 0;
};

}  // namespace kg
