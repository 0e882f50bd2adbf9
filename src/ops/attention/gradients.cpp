#include "ops/gradients.hpp"

#include <numeric>

#include "base/parallel.hpp"
#include "ops/attention/backward.hpp"

namespace kg {
namespace {

// A gradient that is rounded more often than this is no longer summed in the accumulator's type.
constexpr double most_stores = 128;

std::vector<int64_t> range(int64_t first, int64_t count) {
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// Rows of weights times a matrix, summed over as many blocks of its rows as are added.
class WeightedSums {
 public:
  // `alike` is the chance that two weights of a row err the same way.
  WeightedSums(int64_t rows, int64_t columns, double alike)
      : alike_(alike),
        rows_(rows),
        total_(rows, columns),
        squares_(total_),
        careful_(total_),
        staged_(total_),
        aligned_(total_) {}

  void add(const Pairs& weights, const Matrix& operand) {
    const int64_t depth = operand.rows();
    const Matrix operand_squared = operand.squared();
    Matrix errors = weights.careful;
    for (double& error : errors.values()) error = std::sqrt(error);
    add_product(total_, weights.value, operand, 0, depth);
    add_product(squares_, weights.value.squared(), operand_squared, 0, depth);
    add_product(careful_, weights.careful, operand_squared, 0, depth);
    add_product(staged_, weights.staged, operand_squared, 0, depth);
    add_product(aligned_, errors, operand, 0, depth);
    for (int64_t i = 0; i < total_.rows(); ++i) {
      Row& row = rows_[i];
      for (int64_t j = 0; j < depth; ++j) {
        const double weight2 = square(weights.value(i, j));
        row.count += weight2 > 0 ? 1 : 0;
        row.weight += weight2;
        row.fragile += weight2 * weights.fragile(i, j);
        row.variance += weights.careful(i, j);
        row.variance_squares += square(weights.careful(i, j));
      }
    }
  }

  // `drift` is relative. The sum may be stored `stores` times, and `equal_shares` is the chance
  // that it grows by the same amount each time. A shift is a drift of the terms, which may cancel.
  struct Leeway {
    double drift;
    double stores;
    double equal_shares = 0;
    double careful_shift = 0;
    double staged_shift = 0;
  };

  Expected at(int64_t i, int64_t d, const Precision& precision, const Leeway& leeway) const {
    const Row& row = rows_[i];
    const double value = total_(i, d);
    // With few weights that count, a whole row's errors come from the same few roundings.
    const double few = row.variance_squares > 0 ? row.variance_squares / square(row.variance) : 1;
    const auto spread = [&](double variance) {
      return Slack{variance * (1 - few), variance * few};
    };
    // Partial sums, as of each query head in a group, may be stored before they are added up.
    const Slack parts{square(precision.storage) * (squares_(i, d) + square(value))};
    Expected element{value,
                     spread(careful_(i, d)) + parts + Slack{0, alike_ * square(aligned_(i, d))},
                     spread(staged_(i, d)) + parts};
    element.careful =
        element.careful + precision.dot({row.count, value, squares_(i, d), 0, alike_});
    element.careful =
        element.careful +
        stored_partial_sums(precision, {row.count, value, squares_(i, d), 0, leeway.equal_shares},
                            leeway.stores);
    const double fragile = row.fragile > 0 ? std::min(1.0, 2 * row.fragile / row.weight) : 0;
    element.careful.drift += (leeway.drift + fragile) * std::abs(value);
    const double size = std::max(std::abs(value), std::sqrt(squares_(i, d)));
    element.careful.drift += leeway.careful_shift * size;
    element.staged.drift += leeway.staged_shift * size;
    return element;
  }

 private:
  struct Row {
    double count = 0;
    double weight = 0;  // sums of squared weights
    double fragile = 0;
    double variance = 0;
    double variance_squares = 0;
  };

  double alike_;
  std::vector<Row> rows_;
  Matrix total_, squares_, careful_, staged_, aligned_;
};

Expected scaled(const Expected& element, double factor) {
  return {element.value * factor, element.careful * factor, element.staged * factor};
}

// Keeps each query's facts, since every key's gradient needs those of all its head's queries.
class GradientReference {
 public:
  GradientReference(const Problem& problem, Tensors inputs)
      : facts_(problem, std::move(inputs)),
        g_(facts_.geometry),
        queries_a_kv_head_(g_.kv_heads > 0 ? g_.q_len * (g_.heads / g_.kv_heads) : 0),
        queries_(g_.batch * g_.heads * g_.q_len) {}

  ExpectedByOutput compute(const RowsByOutput& rows) {
    ExpectedByOutput result;
    for (const auto& [name, wanted] : rows) {
      if (name == "grad_mask") {
        result[name] = of_mask(wanted);
      } else if (name == "grad_q") {
        result[name] =
            by_kv_head(wanted, queries_a_kv_head_, [&](auto&&... part) { of_queries(part...); });
      } else {
        const bool of_v = name == "grad_v";
        result[name] =
            by_kv_head(wanted, g_.kv_len, [&](auto&&... part) { of_keys(of_v, part...); });
      }
    }
    return result;
  }

 private:
  using Part =
      std::function<void(const KvHeadPass&, std::span<const int64_t>, std::span<Expected>)>;

  std::vector<Expected> by_kv_head(std::span<const int64_t> rows, int64_t rows_a_head,
                                   const Part& compute) {
    std::vector<Expected> out(rows.size() * g_.head_dim);
    std::vector<int64_t> starts;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      if (i == 0 || rows[i] / rows_a_head != rows[i - 1] / rows_a_head) starts.push_back(i);
    }
    const int64_t heads = std::ssize(starts);
    starts.push_back(std::ssize(rows));
    parallel_for(heads, 1, [&](int64_t head, int64_t /*end*/) {
      const int64_t at = starts[head];
      const KvHeadPass pass(facts_, rows[at] / rows_a_head, queries_);
      compute(pass, rows.subspan(at, starts[head + 1] - at),
              std::span(out).subspan(at * g_.head_dim));
    });
    return out;
  }

  static int64_t tile_for(int64_t width) {
    return std::clamp<int64_t>((1 << 15) / (width + 1), 4, 256);
  }

  // How often grad_k and grad_v may be stored on the way, as each block of queries is added to
  // them. It is as often as in PyTorch's CPU kernel, whose blocks of 32 to 256 queries grow with
  // their number.
  double query_blocks() const {
    const auto queries = static_cast<double>(g_.q_len);
    const double a_head =
        std::max(std::min(std::ceil(queries / 32), 12.0), std::ceil(queries / 256));
    return std::min(a_head * static_cast<double>(g_.heads) / static_cast<double>(g_.kv_heads),
                    most_stores);
  }

  // An error that few queries have is a single draw, which may well be several deviations.
  double delta_margin(const KvHeadPass& pass) const {
    const double distinct = 1 + (1 - pass.likeness()) * static_cast<double>(queries_.size() - 1);
    return 1 + 4 / std::sqrt(distinct);
  }

  double relative_drift(const QueryFacts& query) const {
    return query.normalizer.drift + (query.flat ? facts_.precision.storage : 0);
  }

  void of_queries(const KvHeadPass& pass, std::span<const int64_t> rows,
                  std::span<Expected> out) const {
    pass.learn(rows);
    const std::vector<int64_t> keys = range(0, pass.length());
    // Likewise, grad_q may be stored once for every 512 keys.
    const double key_blocks =
        std::min(std::floor(static_cast<double>(pass.length()) / 512), most_stores);
    parallel_for(std::ssize(rows), tile_for(pass.length()), [&](int64_t begin, int64_t end) {
      const auto tile = rows.subspan(begin, end - begin);
      const KvHeadPass::Block block = pass.block(tile, keys);
      const bool flat = std::ranges::all_of(
          tile, [&](int64_t row) { return queries_[row].flat || queries_[row].total == 0; });
      WeightedSums sums(end - begin, g_.head_dim, flat ? 1 : facts_.k_repetition);
      sums.add(block.ds, pass.keys());
      // An error in delta moves the whole row along the mean key.
      const Matrix mean_key = product(block.p.value, pass.keys());
      for (int64_t i = 0; i < end - begin; ++i) {
        const QueryFacts& query = queries_[tile[i]];
        const Slack careful{0, delta_margin(pass) * query.delta_error.careful, query.delta_drift};
        const Slack staged{0, delta_margin(pass) * query.delta_error.staged};
        for (int64_t d = 0; d < g_.head_dim; ++d) {
          Expected element = sums.at(i, d, facts_.precision, {relative_drift(query), key_blocks});
          element.careful =
              element.careful + careful * mean_key(i, d) + query.normalizer * element.value;
          element.staged = element.staged + staged * mean_key(i, d);
          out[(begin + i) * g_.head_dim + d] = scaled(element, g_.scale);
        }
      }
    });
  }

  // ds with the error of delta, for sums in which each query has one term.
  Pairs whole_ds(const KvHeadPass& pass, std::span<const int64_t> rows,
                 KvHeadPass::Block block) const {
    const double margin = delta_margin(pass);
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const QueryFacts& query = queries_[rows[i]];
      for (int64_t j = 0; j < block.ds.value.columns(); ++j) {
        const double p2 = square(block.p.value(i, j));
        block.ds.careful(i, j) +=
            p2 * (margin * query.delta_error.careful + 4 * square(query.delta_drift));
        block.ds.staged(i, j) += p2 * margin * query.delta_error.staged;
      }
    }
    return std::move(block.ds);
  }

  // The gradients of unused slots are zero.
  void of_keys(bool of_v, const KvHeadPass& pass, std::span<const int64_t> rows,
               std::span<Expected> out) const {
    std::vector<int64_t> keys;
    for (const int64_t row : rows) {
      if (row % g_.kv_len < pass.length()) keys.push_back(row % g_.kv_len);
    }
    if (keys.empty()) return;
    const std::vector<int64_t> queries =
        range(rows[0] / g_.kv_len * queries_a_kv_head_, queries_a_kv_head_);
    pass.learn(queries);
    double drift = 0;
    double flat = 0;
    Variance moved;  // a query's normalizer moves the gradients of all its keys one way
    for (const int64_t row : queries) {
      drift += relative_drift(queries_[row]) / std::ssize(queries);
      moved.careful += queries_[row].moved.careful / std::ssize(queries);
      moved.staged += queries_[row].moved.staged / std::ssize(queries);
      flat += (queries_[row].flat ? 1.0 : 0.0) / std::ssize(queries);
    }
    const double alike = of_v ? std::max(flat, facts_.q_repetition) : pass.likeness();
    const WeightedSums::Leeway leeway{drift, query_blocks(), flat * std::pow(pass.likeness(), 16),
                                      facts_.rounding.drift_of_shared(moved.careful),
                                      facts_.rounding.drift_of_shared(moved.staged)};
    parallel_for(std::ssize(keys), 256, [&](int64_t begin, int64_t end) {
      WeightedSums sums(end - begin, g_.head_dim, alike);
      const int64_t step = tile_for(end - begin);
      for (int64_t at = 0; at < std::ssize(queries); at += step) {
        const auto tile = std::span(queries).subspan(at, std::min(step, std::ssize(queries) - at));
        const auto columns = std::span(keys).subspan(begin, end - begin);
        const Pairs terms =
            of_v ? pass.block(tile, columns).p : whole_ds(pass, tile, pass.block(tile, columns));
        sums.add(terms.transposed(),
                 Matrix::gather(facts_.inputs.at(of_v ? "grad_out" : "q"), tile));
      }
      for (int64_t at = 0; at < (end - begin) * g_.head_dim; ++at) {
        out[begin * g_.head_dim + at] =
            scaled(sums.at(at / g_.head_dim, at % g_.head_dim, facts_.precision, leeway),
                   of_v ? 1 : g_.scale);
      }
    });
  }

  // ds, summed over the axes along which the mask is broadcast.
  std::vector<Expected> of_mask(const std::vector<int64_t>& rows) {
    const Shape& shape = facts_.inputs.at("mask").shape();
    const Shape steps = Layout::dense(DType::f64, shape)
                            .broadcast_to({g_.batch, g_.heads, g_.q_len, g_.kv_len})
                            .strides;
    const int64_t row_length = shape.empty() ? 1 : shape.back();
    std::vector<Expected> out(rows.size() * row_length);
    for (int64_t kv_head = 0; kv_head < g_.batch * g_.kv_heads && !out.empty(); ++kv_head) {
      std::vector<int64_t> queries;
      std::vector<int64_t> places;
      for (const int64_t query : range(kv_head * queries_a_kv_head_, queries_a_kv_head_)) {
        const Shape index = unravel(query, {g_.batch, g_.heads, g_.q_len});
        const int64_t row =
            std::inner_product(index.begin(), index.end(), steps.begin(), int64_t{0}) / row_length;
        const auto found = std::ranges::lower_bound(rows, row);
        if (found == rows.end() || *found != row) continue;
        queries.push_back(query);
        places.push_back((found - rows.begin()) * row_length);
      }
      if (!queries.empty())
        add_to_mask(KvHeadPass(facts_, kv_head, queries_), queries, places, steps[3], out);
    }
    return out;
  }

  void add_to_mask(const KvHeadPass& pass, std::span<const int64_t> queries,
                   std::span<const int64_t> places, int64_t step, std::span<Expected> out) const {
    pass.learn(queries);
    const std::vector<int64_t> keys = range(0, pass.length());
    const int64_t height = tile_for(pass.length());
    for (int64_t at = 0; at < std::ssize(queries); at += height) {
      const auto tile = queries.subspan(at, std::min(height, std::ssize(queries) - at));
      const Pairs ds = whole_ds(pass, tile, pass.block(tile, keys));
      for (int64_t i = 0; i < std::ssize(tile); ++i) {
        const QueryFacts& query = queries_[tile[i]];
        const double careful_shift = facts_.rounding.drift_of_shared(query.moved.careful);
        const double staged_shift = facts_.rounding.drift_of_shared(query.moved.staged);
        // With a mask that is broadcast over the keys too, a query's errors add up in one element.
        const double alike = step == 0 ? 1 : pass.likeness();
        for (const int64_t j : keys) {
          Expected& element = out[places[at + i] + j * step];
          const double value = ds.value(i, j);
          element.value += value;
          const double drift =
              (relative_drift(query) + careful_shift + ds.fragile(i, j)) * std::abs(value) +
              alike * std::sqrt(ds.careful(i, j));
          element.careful =
              element.careful +
              Slack{ds.careful(i, j) + square(facts_.precision.arithmetic * element.value), 0,
                    drift};
          element.staged.noise += ds.staged(i, j);
          element.staged.drift += staged_shift * std::abs(value);
        }
      }
    }
  }

  const BackwardFacts facts_;
  const AttentionGeometry& g_;
  const int64_t queries_a_kv_head_;
  std::vector<QueryFacts> queries_;
};

class AttentionGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"q", "k", "v", "out"}; }
  std::vector<std::string> optional_tensors() const override { return {"mask"}; }
  // Five products against the forward pass's two, as flash attention counts them.
  double flops(const Problem& problem) const override { return 2.5 * problem.op->flops(problem); }

  Sampling sampling(const Problem& problem, const TensorSpec& gradient) const override {
    const AttentionGeometry g(problem.params);
    const double pair_cost = 20.0 * g.head_dim + 300;
    const double pairs = 1.0 * g.batch * g.heads * g.q_len * g.kv_len;
    const Shape& shape = gradient.layout.shape;
    Sampling sampling;
    double rows = 1;
    for (int axis = 0; axis + 1 < std::ssize(shape); ++axis) {
      sampling.axes.push_back(axis);
      rows *= static_cast<double>(std::max<int64_t>(shape[axis], 1));
    }
    sampling.row_cost = pair_cost * (pairs / rows + 8);
    return sampling;
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    return bind(problem, inputs)(rows);
  }

  BoundReference bind(const Problem& problem, Tensors inputs) const override {
    return [reference = std::make_shared<GradientReference>(problem, std::move(inputs))](
               const RowsByOutput& rows) { return reference->compute(rows); };
  }

  std::vector<Probe> probes(const Problem& problem) const override {
    return attention_gradient_probes(problem);
  }
};

}  // namespace

const Gradients& attention_gradients() {
  static const AttentionGradients gradients;
  return gradients;
}

}  // namespace kg
