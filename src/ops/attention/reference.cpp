#include "base/parallel.hpp"
#include "ops/attention/query_rounding.hpp"
#include "ops/exponentials.hpp"
#include "ops/matrix.hpp"

namespace kg {
namespace {

// The error of an element, sum(p v) over the keys' probabilities p, has three sources:
//
// - The sum itself, as in Precision::dot.
// - Each p is rounded to storage before it meets v, as in flash attention.
// - Each score's error changes its p, which pulls the result toward that key's v.
//
// A careful kernel may round scale * q to storage (see query_rounding.hpp), but not the scores.
// Only a staged one rounds those. Below, u2 is the squared roundoff of storage, and a2 that of
// arithmetic.

// The valid keys and values of one KV head.
struct KeysAndValues {
  KeysAndValues(const Tensors& inputs, int64_t first_row, int64_t length)
      : k(Matrix::read(inputs.at("k"), first_row, length)),
        k_squared(k.squared()),
        k_mean(k.column_means()),
        v(Matrix::read(inputs.at("v"), first_row, length)),
        v_squared(v.squared()),
        v_mean(v.column_means()) {}

  Matrix k, k_squared;
  std::vector<double> k_mean;
  Matrix v, v_squared;
  std::vector<double> v_mean;
};

// Each query gives three rows of weights on the keys, stacked so that one product serves them all.
enum Weight : uint8_t { plain, careful, staged, weights_a_query };

// What a query's output elements have in common.
struct RowFacts {
  double visible = 0;
  double concentration = 0;  // sum(p^2)
  double margin = 1;         // on the errors of its scores
  double careful_total = 0;  // sums of the weights
  double staged_total = 0;
  double careful_lost = 0;  // probability that may vanish from the sums
  double staged_lost = 0;
  double repetition = 0;
  Slack normalizer;  // relative
};

class QueryTile {
 public:
  struct Shared {
    const AttentionGeometry geometry;
    const Precision precision;
    const Tensors& inputs;
    const ScoreBias bias;
    const QueryRounding rounding;
    double v_repetition;
    bool one_byte;
    double operand_variance;  // of q and k, from narrowing them
    Dequantizing dequantizing_v;
  };

  QueryTile(const Shared& shared, const KeysAndValues& kv, std::span<const int64_t> rows)
      : shared_(shared),
        precision_(shared.precision),
        kv_(kv),
        rows_(rows),
        q_(Matrix::gather(shared.inputs.at("q"), rows)),
        dots_(product_with_transposed(q_, kv.k)),
        on_v_(weights_a_query * q_.rows(), kv.k.rows()),
        on_v_squared_(on_v_.rows(), on_v_.columns()) {
    const Matrix q_squared = q_.squared();
    dot_squares_ = product_with_transposed(q_squared, kv.k_squared);
    Matrix weighted_means = q_squared;
    for (int64_t i = 0; i < q_.rows(); ++i) {
      std::ranges::transform(q_squared.row(i), kv.k_mean, weighted_means.row(i).begin(),
                             std::multiplies<>());
    }
    dot_means_ = product_with_transposed(weighted_means, kv.k);
  }

  void compute(std::span<Expected> out) {
    std::vector<RowFacts> facts;
    facts.reserve(q_.rows());
    for (int64_t i = 0; i < q_.rows(); ++i) facts.push_back(weigh_keys(i));
    const Matrix firsts = product(on_v_, kv_.v);
    const Matrix seconds = product(on_v_squared_, kv_.v_squared);
    for (int64_t i = 0; i < q_.rows(); ++i) {
      for (int64_t d = 0; d < q_.columns() && facts[i].visible > 0; ++d) {
        out[i * q_.columns() + d] = expect(facts[i], firsts, seconds, weights_a_query * i, d);
      }
    }
  }

 private:
  RowFacts weigh_keys(int64_t i) {
    const double scale = shared_.geometry.scale;
    const std::vector<double> bias = shared_.bias.of_query(rows_[i], kv_.k.rows());
    std::vector<double> scores = bias;
    for (int64_t j = 0; j < std::ssize(bias); ++j) {
      if (bias[j] != -INFINITY) scores[j] += scale * dots_(i, j);
    }
    const Exponentials row(scores, precision_);
    if (row.is_empty()) return {};

    const bool tied = are_tied(scores, row.max);
    const double u2 = square(precision_.storage);
    const double a2 = square(precision_.arithmetic);
    const double depth = q_.columns() - std::ranges::count(q_.row(i), 0.0);
    double mean_term = 0;
    for (int64_t d = 0; d < q_.columns(); ++d) mean_term += square(q_(i, d) * kv_.k_mean[d]);
    const double alike = shared_.rounding.chance_of_alike(q_.row(i));
    const double expected_dot = expected_value(row.probabilities, dots_.row(i));
    // A careful fp8 kernel rounds exp(score - max); any other may round the probability itself.
    const double least_careful = precision_.underflow / (shared_.one_byte ? row.terms.total : 1);
    const double log_sum = row.log_sum();

    RowFacts facts{.careful_lost = row.absorbed,
                   .repetition = row.terms.repetition,
                   .normalizer = shared_by_row(row.sum_error)};
    facts.normalizer.shared += a2 * (1 + square(log_sum) / 4);
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      if (scores[j] == -INFINITY) continue;
      const double p = row.probabilities[j];
      const double dot2 = square(scale * dots_(i, j));
      const double terms2 = square(scale) * dot_squares_(i, j);
      // Rounding q * scale, an operand, moves a score by what sets its key apart from the others.
      const double centred2 =
          std::max(0.0, terms2 + square(scale) * (mean_term - 2 * dot_means_(i, j)));
      const double by_query =
          QueryRounding::variance(centred2, scale * (dots_(i, j) - expected_dot), alike);
      const double later2 = square(bias[j]) + square(scores[j] - row.max);
      const double careful_variance = a2 * (depth * (dot2 + terms2) + later2 + 1) +
                                      shared_.operand_variance * (terms2 + dot2) +
                                      (tied ? 0 : u2 * by_query);
      // In stages the dot product, its scaled value and each later step are rounded.
      const double staged_variance =
          tied ? 0 : u2 * (2 * dot2 + terms2 + later2 + (bias[j] != 0 ? square(scores[j]) : 0));
      const double careful_weight = moved_probability(p, scores[j] - log_sum, careful_variance);
      const double staged_weight = moved_probability(p, scores[j] - log_sum, staged_variance);

      const int64_t at = weights_a_query * i;
      on_v_(at + plain, j) = p;
      on_v_(at + careful, j) = careful_weight;
      on_v_(at + staged, j) = staged_weight;
      on_v_squared_(at + plain, j) = p * p;
      on_v_squared_(at + careful, j) = careful_weight + square(std::min(p, least_careful));
      on_v_squared_(at + staged, j) = staged_weight + square(std::min(p, precision_.underflow));
      facts.visible += 1;
      facts.concentration += p * p;
      facts.careful_total += careful_weight;
      facts.staged_total += staged_weight;
      // Subnormal probabilities are rounded coarsely, and like ones the same way.
      if (p < 8 * least_careful) facts.careful_lost += std::min(p, least_careful);
      if (p < 8 * precision_.underflow) facts.staged_lost += std::min(p, precision_.underflow);
    }
    facts.margin = shared_.rounding.margin(facts.concentration);
    // Probabilities within a few last places of one another are all rounded the same way.
    if (facts.visible * facts.concentration - 1 < 16 * u2)
      facts.normalizer.drift += precision_.storage;
    return facts;
  }

  Expected expect(const RowFacts& facts, const Matrix& firsts, const Matrix& seconds, int64_t at,
                  int64_t d) const {
    const double value = firsts(at + plain, d);
    const double squares = seconds(at + plain, d);
    // sum(weight * (v - value)^2): a key that gains weight pulls the result toward its own v.
    const auto pull = [&](Weight weight, double total) {
      return std::max(0.0, seconds(at + weight, d) - 2 * value * firsts(at + weight, d) +
                               square(value) * total);
    };
    // With few keys that count, a whole row's errors come from the same few roundings.
    const auto spread = [&](double variance) {
      return Slack{variance * (1 - facts.concentration), variance * facts.concentration};
    };
    const double rounded = square(precision_.storage) * squares;  // p is a product's operand
    const double typical = std::abs(value) + std::abs(kv_.v_mean[d]);
    const Terms terms{facts.visible, value, squares, typical,
                      facts.repetition * shared_.v_repetition};

    Expected element{value};
    element.careful = precision_.dot(terms) + shared_.dequantizing_v.in(terms) +
                      facts.normalizer * value +
                      spread(facts.margin * pull(careful, facts.careful_total) + rounded);
    element.careful.drift += facts.careful_lost * typical;
    element.staged = spread(facts.margin * pull(staged, facts.staged_total) + rounded) +
                     Slack{1, 1} * (precision_.storage * value);
    element.staged.drift += facts.staged_lost * typical;
    return element;
  }

  const Shared& shared_;
  const Precision& precision_;
  const KeysAndValues& kv_;
  std::span<const int64_t> rows_;
  Matrix q_;
  Matrix dots_;
  Matrix dot_squares_;  // sum((q k)^2)
  Matrix dot_means_;    // sum(q^2 k mean(k))
  Matrix on_v_;
  Matrix on_v_squared_;
};

// The type that probabilities are rounded to. They meet v in its codes only if q is as narrow.
DType probability_type(const Problem& problem) {
  const auto stored_type = [&](const char* name) {
    const TensorSpec& spec = problem.tensor(name);
    return spec.dequantized_from ? spec.dequantized_from->codes : spec.layout.dtype;
  };
  const bool is_all_fp8 = is_floating(stored_type("v")) && bits_of(stored_type("v")) == 8 &&
                          bits_of(stored_type("q")) <= 8;
  return is_all_fp8 ? stored_type("v") : problem.tensor("v").layout.dtype;
}

QueryTile::Shared shared_facts(const Problem& problem, const Tensors& inputs) {
  const AttentionGeometry geometry(problem.params);
  const Precision precision(problem, probability_type(problem));
  const double cut_run = precision.cut_run(static_cast<double>(geometry.head_dim));
  return {geometry,
          precision,
          inputs,
          ScoreBias(problem, inputs),
          QueryRounding(problem, inputs),
          repetition_in(inputs.at("v")),
          bits_of(probability_type(problem)) <= 8,
          2 * square(precision.operand) + square(dequantizing_error(problem.tensor("q"))) +
              square(dequantizing_error(problem.tensor("k"))) +
              square(precision.cut) * cut_run * (1 + cut_run / 16),
          Dequantizing(problem.tensor("v"), inputs.at("v"), 2)};
}

}  // namespace

std::vector<Expected> attention_reference(const Problem& problem, const Tensors& inputs,
                                          const std::vector<int64_t>& rows) {
  const QueryTile::Shared shared = shared_facts(problem, inputs);
  const AttentionGeometry& g = shared.geometry;
  std::vector<Expected> out(rows.size() * g.head_dim);
  if (out.empty()) return out;
  const std::vector<int64_t> lengths = g.key_lengths(inputs);
  const int64_t rows_a_kv_head = g.q_len * (g.heads / g.kv_heads);

  // A task is up to 512 wanted rows that read one KV head.
  std::vector<int64_t> starts{0};
  for (int64_t i = 1; i < std::ssize(rows); ++i) {
    if (rows[i] / rows_a_kv_head != rows[i - 1] / rows_a_kv_head || i - starts.back() == 512)
      starts.push_back(i);
  }
  const auto tasks = std::ssize(starts);
  starts.push_back(std::ssize(rows));
  const bool worth_threads = std::ssize(out) * g.kv_len > 100'000;
  const int64_t tile = std::clamp<int64_t>((1 << 16) / (g.kv_len + 1), 4, 64);
  parallel_for(tasks, worth_threads ? 1 : tasks, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t kv_head = rows[starts[task]] / rows_a_kv_head;
      const KeysAndValues kv(inputs, kv_head * g.kv_len, lengths[kv_head / g.kv_heads]);
      for (int64_t at = starts[task]; at < starts[task + 1]; at += tile) {
        const auto part = std::span(rows).subspan(at, std::min(tile, starts[task + 1] - at));
        QueryTile(shared, kv, part).compute(std::span(out).subspan(at * g.head_dim));
      }
    }
  });
  return out;
}

}  // namespace kg
