#include "ops/decoder/pass.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"

namespace kg {
namespace {

// Enough rows to repay converting the weights, and few enough to bound memory.
constexpr int64_t batch_rows = 512;
constexpr int64_t weight_rows_a_task = 128;
constexpr int64_t queries_a_block = 64;

Matrix rows_of(const Matrix& matrix, int64_t first, int64_t count) {
  Matrix part(count, matrix.columns());
  std::ranges::copy(matrix.values().subspan(first * matrix.columns(), part.values().size()),
                    part.values().begin());
  return part;
}

void rms_norm(std::span<double> row, std::span<const double> gains, double eps) {
  double squares = 0;
  for (const double x : row) squares += x * x;
  const double scale = 1 / std::sqrt(squares / static_cast<double>(row.size()) + eps);
  for (size_t i = 0; i < row.size(); ++i) row[i] *= scale * gains[i];
}

void softmax(std::span<double> row) {
  const double largest = std::ranges::max(row);
  double total = 0;
  for (double& x : row) total += x = std::exp(x - largest);
  for (double& x : row) x /= total;
}

}  // namespace

// Consecutive positions on their way through the layers, one to a row.
class DecoderPass::Batch {
 public:
  Batch(const DecoderPass& pass, const Tensors& weights, int64_t first)
      : pass_(pass), s_(pass.shape_), rounding_(pass.rounding_), weights_(weights), first_(first) {}

  void run(std::span<const int64_t> tokens, std::vector<Matrix>& tracks) {
    Matrix hidden = Matrix::gather(weights_.at("embedding"), tokens);
    for (layer_ = 0; layer_ < s_.layers; ++layer_) {
      const Matrix x = normed(hidden, "attention_norm");
      const Matrix turns = angles(x.rows());
      keep(Cache::keys, turned(project(x, "wk"), "k_norm", turns), tracks);
      keep(Cache::values, project(x, "wv"), tracks);
      add(hidden, project(attend(turned(project(x, "wq"), "q_norm", turns)), "wo"), "attended");
      add(hidden, project(gated(normed(hidden, "mlp_norm")), "w_down"), "fed");
    }
    layer_ = 0;
    std::ranges::copy(normed(hidden, "final_norm").values(), &tracks.back()(first_, 0));
  }

  Matrix logits(const Matrix& hidden) const {
    Matrix result = project(hidden, s_.untied ? "lm_head" : "embedding");
    for (int64_t i = 0; i < result.rows(); ++i)
      rounding_.store_as(rounding_.logits, result.row(i), dice("logits", i));
    return result;
  }

 private:
  // Errors depend on the place alone, and not on how positions are batched.
  Random dice(std::string_view site, int64_t row, int64_t head = 0) const {
    return Random(
        derive_seed(mix(mix(mix(rounding_.seed + layer_ + 1) + first_ + row) + head), site));
  }

  Matrix normed(Matrix x, const char* name) const {
    const Matrix gains = Matrix::read(weights_.at(name), layer_, 1);
    for (int64_t i = 0; i < x.rows(); ++i) {
      rms_norm(x.row(i), gains.values(), s_.eps);
      rounding_.store(x.row(i), dice(name, i));
    }
    return x;
  }

  Matrix project(const Matrix& x, const char* name) const {
    const Tensor& weight = weights_.at(name);
    const int64_t width = weight.shape()[weight.layout.rank() - 2];
    Matrix y(x.rows(), width);
    parallel_for(width, weight_rows_a_task, [&](int64_t begin, int64_t end) {
      const Matrix part =
          product_with_transposed(x, Matrix::read(weight, layer_ * width + begin, end - begin));
      for (int64_t i = 0; i < y.rows(); ++i) std::ranges::copy(part.row(i), &y(i, begin));
    });
    for (int64_t i = 0; i < y.rows(); ++i)
      rounding_.sum_and_store(y.row(i), x.columns(), dice(name, i));
    return y;
  }

  // Each row holds its position's cosines and then its sines.
  Matrix angles(int64_t rows) const {
    const std::vector<double> frequencies = weights_.at("rope_frequencies").values();
    const int64_t half = s_.head_dim / 2;
    Matrix turns(rows, s_.head_dim);
    for (int64_t i = 0; i < rows; ++i) {
      Random random(
          mix(rounding_.seed + first_ + i));  // every layer shares one table, errors and all
      for (int64_t t = 0; t < half; ++t) {
        const double angle = rounding_.angle(frequencies[t] * (first_ + i), random);
        turns(i, t) = std::cos(angle);
        turns(i, half + t) = std::sin(angle);
      }
      rounding_.store(turns.row(i), random);
    }
    return turns;
  }

  Matrix turned(Matrix x, const char* norm, const Matrix& turns) const {
    const Matrix gains = s_.qk_norm ? Matrix::read(weights_.at(norm), layer_, 1) : Matrix();
    const int64_t half = s_.head_dim / 2;
    for (int64_t i = 0; i < x.rows(); ++i) {
      for (int64_t at = 0; at < x.columns(); at += s_.head_dim) {
        const std::span head = x.row(i).subspan(at, s_.head_dim);
        if (s_.qk_norm) rms_norm(head, gains.values(), s_.eps);
        rounding_.store(head, dice(norm, i, at));
        for (int64_t t = 0; t < half; ++t) {
          const double low = head[t];
          head[t] = low * turns(i, t) - head[half + t] * turns(i, half + t);
          head[half + t] = head[half + t] * turns(i, t) + low * turns(i, half + t);
        }
        rounding_.store(head, dice(norm, i, at + 1));
      }
    }
    return x;
  }

  void keep(Cache cache, Matrix x, std::vector<Matrix>& tracks) const {
    const bool keys = cache == Cache::keys;
    for (int64_t i = 0; i < x.rows(); ++i) {
      rounding_.store_as(keys ? rounding_.keys : rounding_.values, x.row(i),
                         dice(keys ? "keys" : "values", i));
      for (int64_t head = 0; head < s_.kv_heads; ++head) {
        std::ranges::copy(x.row(i).subspan(head * s_.head_dim, s_.head_dim),
                          tracks[pass_.track_of(cache, layer_, head)].row(first_ + i).begin());
      }
    }
  }

  // Replaces one head's queries in rows `top` to `end` by its results.
  void attend_block(Matrix& x, int64_t head, int64_t top, int64_t end) const {
    const int64_t kv_head = head / (s_.heads / s_.kv_heads);
    const Matrix& keys = pass_.tracks_[pass_.track_of(Cache::keys, layer_, kv_head)];
    const Matrix& values = pass_.tracks_[pass_.track_of(Cache::values, layer_, kv_head)];
    const auto own = [&](int64_t i) { return x.row(i).subspan(head * s_.head_dim, s_.head_dim); };
    Matrix queries(end - top, s_.head_dim);
    for (int64_t i = top; i < end; ++i) std::ranges::copy(own(i), &queries(i - top, 0));

    Matrix weights = product_with_transposed(queries, rows_of(keys, 0, first_ + end));
    const double scale = 1 / std::sqrt(static_cast<double>(s_.head_dim));
    for (int64_t i = top; i < end; ++i) {
      const std::span visible = weights.row(i - top).first(first_ + i + 1);
      std::ranges::fill(weights.row(i - top).subspan(visible.size()), 0);
      for (double& score : visible) score *= scale;
      rounding_.sum_and_store(visible, s_.head_dim, dice("scores", i, head));
      softmax(visible);
      rounding_.store(visible, dice("weights", i, head));
    }
    Matrix results(end - top, s_.head_dim);
    add_product(results, weights, values, 0, first_ + end);
    for (int64_t i = top; i < end; ++i) {
      rounding_.sum_and_store(results.row(i - top), first_ + i + 1, dice("results", i, head));
      std::ranges::copy(results.row(i - top), own(i).begin());
    }
  }

  Matrix attend(Matrix x) const {
    parallel_for(s_.heads, 1, [&](int64_t head, int64_t /*end*/) {
      for (int64_t top = 0; top < x.rows(); top += queries_a_block)
        attend_block(x, head, top, std::min(top + queries_a_block, x.rows()));
    });
    return x;
  }

  Matrix gated(const Matrix& x) const {
    const Matrix gate = project(x, "w_gate");
    Matrix up = project(x, "w_up");
    for (int64_t i = 0; i < up.rows(); ++i) {
      for (int64_t j = 0; j < up.columns(); ++j)
        up(i, j) *= gate(i, j) / (1 + std::exp(-gate(i, j)));
      rounding_.store(up.row(i), dice("gated", i));
    }
    return up;
  }

  void add(Matrix& hidden, const Matrix& change, const char* site) const {
    for (int64_t i = 0; i < hidden.rows(); ++i) {
      for (int64_t j = 0; j < hidden.columns(); ++j) hidden(i, j) += change(i, j);
      rounding_.store(hidden.row(i), dice(site, i));
    }
  }

  const DecoderPass& pass_;
  const DecoderShape& s_;
  const Rounding& rounding_;
  const Tensors& weights_;
  int64_t first_;
  int64_t layer_ = 0;
};

DecoderPass::DecoderPass(const DecoderShape& shape, const Rounding& rounding)
    : shape_(shape),
      rounding_(rounding),
      tracks_(2 * shape.layers * shape.kv_heads, Matrix(shape.positions(), shape.head_dim)) {
  tracks_.emplace_back(shape.positions(), shape.hidden);
}

void DecoderPass::run(const Tensors& weights, int64_t first, std::span<const int64_t> tokens) {
  for (int64_t at = 0; at < std::ssize(tokens); at += batch_rows) {
    Batch(*this, weights, first + at)
        .run(tokens.subspan(at, std::min(batch_rows, std::ssize(tokens) - at)), tracks_);
  }
}

Matrix DecoderPass::logits(const Tensors& weights, int64_t first, int64_t count) const {
  return Batch(*this, weights, first).logits(rows_of(tracks_.back(), first, count));
}

}  // namespace kg
