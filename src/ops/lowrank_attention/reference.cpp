#include "ops/lowrank_attention/model.hpp"
#include "ops/rounding_trials.hpp"

namespace kg {
namespace {

// The budget is measured, as rounding_trials.hpp describes: the layer runs several more times, with
// an error like a right kernel's added to every intermediate result.

// One run of the layer, in the folded form: it rounds all that the expanded form does, and M too.
class Layer {
 public:
  Layer(const LowrankGeometry& geometry, const Tensors& inputs, const TrialArithmetic& arithmetic)
      : g_(geometry),
        inputs_(inputs),
        math_(arithmetic),
        x_(read("x")),
        u_(read("u")),
        metric_(math_.product(u_, u_.transposed())),
        q_(math_.product(x_, read("wq"))),
        k_(math_.product(x_, read("wk"))),
        v_(math_.product(x_, read("wv"))),
        mixed_(x_.rows(), g_.d) {
    for_each_head([&](int64_t b, int64_t h) {
      put(mixed_, b, h,
          math_.product(probabilities(folded_queries(b, h), part(k_, b, h), h), part(v_, b, h)));
    });
    out_ = math_.product(mixed_, read("wo"));
  }

  MatricesByName outputs() const {
    MatricesByName result{{"out", out_}, {"loss", Matrix(1, 1)}};
    const Matrix squares = out_.squared();
    if (!squares.values().empty())
      result["loss"](0, 0) =
          math_.summed(Terms::of(squares.values())) / std::ssize(squares.values());
    if (g_.append == 0) return result;
    // The appended tokens see just what they see in the full pass.
    Matrix& appended = result["appended"] = Matrix(g_.batch * g_.append, g_.d);
    for (int64_t i = 0; i < appended.rows(); ++i) {
      const int64_t row = (i / g_.append + 1) * g_.seq_len - g_.append + i % g_.append;
      std::ranges::copy(out_.row(row), appended.row(i).begin());
    }
    result["k_cache"] = by_head(k_);
    result["v_cache"] = by_head(v_);
    return result;
  }

  MatricesByName gradients() const {
    const Matrix of_out = upstream();
    const Matrix of_mixed = math_.product(of_out, read("wo").transposed());
    Matrix of_folded(x_.rows(), g_.d);
    Matrix of_k = of_folded;
    Matrix of_v = of_folded;
    for_each_head([&](int64_t b, int64_t h) {
      const Matrix folded = folded_queries(b, h);
      const Matrix k = part(k_, b, h);
      const Matrix pulled = part(of_mixed, b, h);
      const Matrix p = probabilities(folded, k, h);
      const Matrix ds = score_gradients(p, pulled, part(v_, b, h), part(mixed_, b, h));
      put(of_folded, b, h, math_.product(ds, k));
      put(of_k, b, h, math_.product(ds.transposed(), folded));
      put(of_v, b, h, math_.product(p.transposed(), pulled));
    });
    const Matrix folded_rows = reshaped(of_folded, g_.dk);
    const Matrix of_q = reshaped(math_.product(folded_rows, metric_), g_.d);
    const Matrix of_metric = math_.product(reshaped(q_, g_.dk).transposed(), folded_rows);
    const auto back = [&](const Matrix& gradient, const char* weight) {
      return math_.product(gradient, read(weight).transposed());
    };
    const Matrix x_transposed = x_.transposed();
    return {
        {"grad_x", sum(sum(back(of_q, "wq"), back(of_k, "wk")), back(of_v, "wv"))},
        {"grad_wq", math_.product(x_transposed, of_q)},
        {"grad_wk", math_.product(x_transposed, of_k)},
        {"grad_wv", math_.product(x_transposed, of_v)},
        {"grad_wo", math_.product(mixed_.transposed(), of_out)},
        {"grad_u", sum(math_.product(of_metric, u_), math_.product(of_metric.transposed(), u_))}};
  }

 private:
  Matrix read(const std::string& name) const {
    const Tensor& tensor = inputs_.at(name);
    return Matrix::read(tensor, 0,
                        tensor.shape().size() == 3 ? g_.batch * g_.seq_len : tensor.shape()[0]);
  }

  void for_each_head(const std::function<void(int64_t, int64_t)>& visit) const {
    for (int64_t i = 0; i < g_.batch * g_.heads; ++i) visit(i / g_.heads, i % g_.heads);
  }

  Matrix part(const Matrix& all, int64_t b, int64_t h) const {
    Matrix head(g_.seq_len, g_.dk);
    for (int64_t s = 0; s < g_.seq_len; ++s)
      std::ranges::copy(all.row(b * g_.seq_len + s).subspan(h * g_.dk, g_.dk), head.row(s).begin());
    return head;
  }

  void put(Matrix& all, int64_t b, int64_t h, const Matrix& head) const {
    for (int64_t s = 0; s < g_.seq_len; ++s)
      std::ranges::copy(head.row(s), all.row(b * g_.seq_len + s).begin() + h * g_.dk);
  }

  Matrix by_head(const Matrix& all) const {
    Matrix result(all.rows() * g_.heads, g_.dk);
    auto next = result.values().begin();
    for_each_head([&](int64_t b, int64_t h) {
      const Matrix head = part(all, b, h);
      next = std::ranges::copy(head.values(), next).out;
    });
    return result;
  }

  static Matrix reshaped(const Matrix& matrix, int64_t columns) {
    Matrix result(std::ssize(matrix.values()) / columns, columns);
    std::ranges::copy(matrix.values(), result.values().begin());
    return result;
  }

  Matrix sum(Matrix a, const Matrix& b) const {
    std::ranges::transform(a.values(), b.values(), a.values().begin(),
                           [&](double left, double right) { return math_.rounded(left + right); });
    return a;
  }

  double scale() const { return 1 / std::sqrt(static_cast<double>(g_.dk)); }
  Matrix folded_queries(int64_t b, int64_t h) const {
    return math_.product(part(q_, b, h), metric_);
  }

  Matrix probabilities(const Matrix& folded, const Matrix& k, int64_t h) const {
    Matrix p = math_.product(folded, k.transposed());
    for (int64_t i = 0; i < p.rows(); ++i) {
      const std::span<double> row = p.row(i);
      for (int64_t j = 0; j < p.columns(); ++j)
        row[j] = math_.rounded(scale() * row[j] + g_.bias(h, i, j));
      const double max = std::ranges::max(row);
      for (double& score : row) score = std::exp(score - max);
      // A backward pass divides by way of the saved log-sum-exp, which has an error of its own.
      const double total = math_.summed(Terms::of(row)) * std::exp(math_.computed(max) - max);
      for (double& weight : row) weight = math_.rounded(weight / total);
    }
    return p;
  }

  // With delta from the stored result, as in flash attention.
  Matrix score_gradients(const Matrix& p, const Matrix& pulled, const Matrix& v,
                         const Matrix& mixed) const {
    Matrix ds = math_.product(pulled, v.transposed());
    std::vector<double> products(g_.dk);
    for (int64_t i = 0; i < p.rows(); ++i) {
      std::ranges::transform(pulled.row(i), mixed.row(i), products.begin(), std::multiplies<>());
      const double delta = math_.summed(Terms::of(products));
      for (int64_t j = 0; j < p.columns(); ++j)
        ds(i, j) = math_.rounded(scale() * p(i, j) * (ds(i, j) - delta));
    }
    return ds;
  }

  Matrix upstream() const {
    Matrix total(out_.rows(), g_.d);
    for (const char* name : {"grad_out", "grad_out_out"}) {
      if (inputs_.contains(name)) total = read(name);
    }
    const auto of_loss = inputs_.find("grad_out_loss");
    if (of_loss == inputs_.end()) return total;
    const double factor = 2 * of_loss->second.at(0) / std::ssize(out_.values());
    std::ranges::transform(
        total.values(), out_.values(), total.values().begin(),
        [&](double given, double y) { return math_.rounded(given + factor * y); });
    return total;
  }

  const LowrankGeometry& g_;
  const Tensors& inputs_;
  const TrialArithmetic& math_;
  Matrix x_, u_, metric_;
  Matrix q_, k_, v_, mixed_, out_;  // [batch * seq_len, d]
};

}  // namespace

ExpectedByOutput lowrank_reference(const Problem& problem, const Tensors& inputs,
                                   const RowsByOutput& rows) {
  const LowrankGeometry g(problem.params);
  const bool backward = !problem.tensor(rows.begin()->first).gradient_of.empty();
  Trials trials{
      .precision = {problem, inputs.at("x").dtype()},
      .flops = g.flops() * (backward ? 3 : 1),
      .sources = static_cast<double>(g.dk * std::clamp<int64_t>(g.batch * g.seq_len, 1, g.dk))};
  for (const auto& input : inputs)
    trials.repetition = std::max(trials.repetition, repetition_in(input.second));
  ExpectedByOutput all = expect_by_trials(trials, [&](const TrialArithmetic& arithmetic) {
    const Layer layer(g, inputs, arithmetic);
    return backward ? layer.gradients() : layer.outputs();
  });
  std::erase_if(all, [&](const auto& entry) { return !rows.contains(entry.first); });
  return all;
}

}  // namespace kg
