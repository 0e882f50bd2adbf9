#include <memory>
#include <optional>
#include <tuple>

#include "kernels/support/backward.hpp"
#include "kernels/support/dense.hpp"

// The expanded form takes scores as (q u)(k u)^T. The folded form takes them as (q M) k^T with
// M = u u^T, so its scores and its cached keys are dk wide whatever the rank.
namespace kg::kernels {
namespace {

template <class T>
Dense<T> load(const View& view) {
  const int64_t rows = view.rank() == 3 ? view.size(0) * view.size(1) : view.size(0);
  Dense<T> matrix(rows, view.size(view.rank() - 1));
  view.load(matrix.values.data());
  return matrix;
}

// M, kept for as long as u holds the same values. The address of u says nothing about that.
template <class T>
class MetricCache {
 public:
  bool holds(const Dense<T>& u) const { return u_.rows == u.rows && u_.values == u.values; }
  const Dense<T>& of(const Dense<T>& u) {
    if (!holds(u)) {
      metric_ = u * u.transposed();
      u_ = u;
    }
    return metric_;
  }

 private:
  Dense<T> u_;
  Dense<T> metric_;
};

using MetricCaches = std::tuple<MetricCache<float>, MetricCache<double>>;

struct Sizes {
  explicit Sizes(const Call& call)
      : x(call.tensor_sized_by("x", {"batch", "seq_len", "d"})),
        batch(x.size(0)),
        length(x.size(1)),
        d(x.size(2)),
        heads(call.integer("heads", 1)) {
    require(heads > 0 && d > 0 && d % heads == 0, "d must be a positive multiple of heads");
    dk = d / heads;
    u = call.tensor("u", {dk, call.integer("rank", dk)});
    const std::string_view mask = call.text("mask", "none");
    alibi = mask == "causal_alibi" || mask == "block_causal_alibi";
    causal = alibi || mask == "causal" || mask == "block_causal";
    require(causal || mask == "none", "unknown mask");
    require(call.integer("block", 2) >= 1, "block must be at least 1");
    if (mask.starts_with("block")) block = call.integer("block", 2);
  }

  View x;
  View u;
  int64_t batch, length, d, heads;
  int64_t dk = 0;
  int64_t block = 1;
  bool causal = false;
  bool alibi = false;
};

template <class T>
class Layer {
 public:
  // Folded if it is given a metric.
  Layer(const Call& call, const Sizes& sizes, Dense<T> u, const Dense<T>* metric)
      : call_(call),
        n_(sizes),
        x_(load<T>(sizes.x)),
        wq_(weight("wq")),
        wk_(weight("wk")),
        wv_(weight("wv")),
        wo_(weight("wo")),
        u_(std::move(u)),
        metric_(metric),
        scale_(1 / std::sqrt(static_cast<T>(sizes.dk))) {}

  void run() {
    std::vector<Sequence> sequences;
    Dense<T> out(0, n_.d);
    for (int64_t b = 0; b < n_.batch; ++b) {
      Sequence& sequence = sequences.emplace_back(n_.heads);
      out.append(step(sequence, x_.part(b * n_.length, n_.length)));
    }
    Backward pass(call_);
    if (const auto upstream = upstream_of(out)) differentiate(pass, sequences, *upstream);
    if (call_.has("appended")) append_to_cache(out);
    if (call_.has("loss")) {
      const int64_t count = std::ssize(out.values);
      const T loss = sum_of(0, count, [&](int64_t i) { return out.values[i] * out.values[i]; }) /
                     std::max<int64_t>(count, 1);
      call_.tensor("loss", std::span<const int64_t>()).store(&loss);
    }
    call_.tensor("out", n_.x.shape()).store(out.values.data());
    pass.store();
  }

 private:
  struct Head {
    Dense<T> k, keys, v;     // of every token so far; `keys` is k in the width that scores use
    Dense<T> q, queries, p;  // of the latest step
  };
  struct Sequence {
    explicit Sequence(int64_t count) : heads(count) {}
    std::vector<Head> heads;
    Dense<T> mixed;
  };

  Dense<T> weight(const char* name) const { return load<T>(call_.tensor(name, {n_.d, n_.d})); }
  Dense<T> columns_of(const Dense<T>& all, int64_t head) const {
    return all.part(0, all.rows, head * n_.dk, n_.dk);
  }

  // Adds these tokens to the sequence, and returns their outputs.
  Dense<T> step(Sequence& sequence, const Dense<T>& x) const {
    const Dense<T> q = x * wq_;
    const Dense<T> k = x * wk_;
    const Dense<T> v = x * wv_;
    sequence.mixed = Dense<T>(x.rows, n_.d);
    for (int64_t h = 0; h < n_.heads; ++h) {
      Head& head = sequence.heads[h];
      const Dense<T> new_k = columns_of(k, h);
      head.k.append(new_k);
      head.keys.append(metric_ != nullptr ? new_k : new_k * u_);
      head.v.append(columns_of(v, h));
      head.q = columns_of(q, h);
      head.queries = head.q * (metric_ != nullptr ? *metric_ : u_);
      head.p = head.queries * head.keys.transposed();
      weigh(head.p, h);
      sequence.mixed.put(0, h * n_.dk, head.p * head.v);
    }
    return sequence.mixed * wo_;
  }

  // Turns the scores of the last queries into probabilities.
  void weigh(Dense<T>& scores, int64_t head) const {
    const T slope = n_.alibi ? std::exp2(-8.0 * (head + 1) / n_.heads) : 0;
    std::vector<T> row;
    for (int64_t i = 0; i < scores.rows; ++i) {
      const int64_t position = scores.columns - scores.rows + i;
      row.resize(n_.causal ? std::min(scores.columns, round_up(position + 1, n_.block))
                           : scores.columns);
      for (int64_t j = 0; j < std::ssize(row); ++j)
        row[j] = scale_ * scores.row(i)[j] - slope * static_cast<T>(std::abs(position - j));
      exponentiate(row);
      normalize(row.data(), std::ssize(row), sum(row));
      std::fill(std::ranges::copy(row, scores.row(i)).out, scores.row(i + 1), T{});
    }
  }

  void append_to_cache(const Dense<T>& out) const {
    const int64_t count = call_.integer("append", 1);
    require(count >= 1 && count <= n_.length, "append must lie in 1..seq_len");
    const View appended = call_.tensor("appended", {n_.batch, count, n_.d});
    const View k_cache = call_.tensor("k_cache", {n_.batch, n_.heads, n_.length, n_.dk});
    const View v_cache = call_.tensor("v_cache", k_cache.shape());
    T gap = 0;
    for (int64_t b = 0; b < n_.batch; ++b) {
      const int64_t first_new = (b + 1) * n_.length - count;
      Sequence sequence(n_.heads);
      step(sequence, x_.part(b * n_.length, n_.length - count));
      const Dense<T> result = step(sequence, x_.part(first_new, count));
      for (size_t i = 0; i < result.values.size(); ++i)
        gap = std::max(gap, std::abs(result.values[i] - out.row(first_new)[i]));
      appended[b].store(result.values.data());
      for (int64_t h = 0; h < n_.heads; ++h) {
        k_cache[b][h].store(sequence.heads[h].k.values.data());
        v_cache[b][h].store(sequence.heads[h].v.values.data());
      }
      call_.note_number("cache_k_width", static_cast<double>(sequence.heads[0].keys.columns));
      call_.note_number("cache_v_width", static_cast<double>(sequence.heads[0].v.columns));
    }
    call_.note_number("cached_append_forward", gap);
  }

  std::optional<Dense<T>> upstream_of(const Dense<T>& out) const {
    std::optional<Dense<T>> total;
    for (const char* name : {"grad_out", "grad_out_out"}) {
      if (call_.has(name)) total = load<T>(call_.tensor(name, n_.x.shape()));
    }
    if (!call_.has("grad_out_loss")) return total;
    if (!total) total.emplace(out.rows, out.columns);
    const T factor =
        2 * call_.tensor("grad_out_loss", std::span<const int64_t>()).template values<T>()[0] /
        static_cast<T>(out.values.size());
    for (size_t i = 0; i < out.values.size(); ++i) total->values[i] += factor * out.values[i];
    return total;
  }

  // The gradients of a head's q, k and v. It adds to that of u.
  std::array<Dense<T>, 3> differentiate_head(const Head& head, const Dense<T>& pulled,
                                             Dense<T>& of_u) const {
    Dense<T> ds = pulled * head.v.transposed();
    for (int64_t i = 0; i < ds.rows; ++i) {
      const T* p = head.p.row(i);
      T* row = ds.row(i);
      const T delta = sum_of(0, ds.columns, [&](int64_t j) { return p[j] * row[j]; });
      for (int64_t j = 0; j < ds.columns; ++j) row[j] = scale_ * p[j] * (row[j] - delta);
    }
    const Dense<T> of_queries = ds * head.keys;
    const Dense<T> of_keys = ds.transposed() * head.queries;
    const Dense<T> of_v = head.p.transposed() * pulled;
    Dense<T> of_factor = head.q.transposed() * of_queries;
    if (metric_ != nullptr) {
      of_factor += of_factor.transposed();
      of_u += of_factor * u_;
      return {of_queries * *metric_, of_keys, of_v};
    }
    of_u += of_factor;
    of_u += head.k.transposed() * of_keys;
    return {of_queries * u_.transposed(), of_keys * u_.transposed(), of_v};
  }

  void differentiate(Backward& pass, const std::vector<Sequence>& sequences,
                     const Dense<T>& upstream) const {
    const Dense<T> of_mixed = upstream * wo_.transposed();
    Dense<T> mixed(0, n_.d);
    Dense<T> of_u(u_.rows, u_.columns);
    Dense<T> of_x(x_.rows, n_.d);
    std::array of_projections{of_x, of_x, of_x};
    for (int64_t b = 0; b < n_.batch; ++b) {
      mixed.append(sequences[b].mixed);
      for (int64_t h = 0; h < n_.heads; ++h) {
        const Dense<T> pulled = of_mixed.part(b * n_.length, n_.length, h * n_.dk, n_.dk);
        const auto parts = differentiate_head(sequences[b].heads[h], pulled, of_u);
        for (size_t i = 0; i < parts.size(); ++i)
          of_projections[i].put(b * n_.length, h * n_.dk, parts[i]);
      }
    }
    const std::array weights{std::pair{"wq", &wq_}, std::pair{"wk", &wk_}, std::pair{"wv", &wv_}};
    for (size_t i = 0; i < weights.size(); ++i) {
      of_x += of_projections[i] * weights[i].second->transposed();
      pass.keep(weights[i].first, (x_.transposed() * of_projections[i]).values);
    }
    pass.keep("wo", (mixed.transposed() * upstream).values);
    pass.keep("x", std::move(of_x.values));
    pass.keep("u", std::move(of_u.values));
  }

  const Call& call_;
  const Sizes& n_;
  Dense<T> x_, wq_, wk_, wv_, wo_, u_;
  const Dense<T>* metric_;
  T scale_;
};

void lowrank_attention_expanded(const Call& call) {
  const Sizes sizes(call);
  with_compute_type([&]<class T>(T) { Layer<T>(call, sizes, load<T>(sizes.u), nullptr).run(); },
                    sizes.x, sizes.u);
}

void lowrank_attention_simple(const Call& call) { lowrank_attention_expanded(call); }

void lowrank_attention_folded(const Call& call) {
  const Sizes sizes(call);
  const auto run_layer = [&]<class T>(T) {
    auto& cache = std::get<MetricCache<T>>(*static_cast<MetricCaches*>(call.state()));
    const Dense<T> u = load<T>(sizes.u);
    call.note_number("metric_cache_reused", cache.holds(u) ? 1 : 0);
    Layer<T>(call, sizes, u, &cache.of(u)).run();
  };
  with_compute_type(run_layer, sizes.x, sizes.u);
}

void build_metric(const Call& call) {
  const Sizes sizes(call);
  auto& caches = *static_cast<MetricCaches*>(call.state());
  with_compute_type([&]<class T>(T) { std::get<MetricCache<T>>(caches).of(load<T>(sizes.u)); },
                    sizes.x, sizes.u);
}

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN(lowrank_attention_simple)
KG_BUILTIN(lowrank_attention_expanded)
KG_BUILTIN(lowrank_attention_folded)

KG_EXPORT int lowrank_attention_folded_prepare(const kg_call* call, void** state) {
  auto caches = std::make_unique<kg::kernels::MetricCaches>();
  kg_call with_state = *call;
  with_state.state = caches.get();
  const int status = kg::kernels::run(&with_state, kg::kernels::build_metric);
  if (status == KG_OK) *state = caches.release();
  return status;
}

KG_EXPORT void lowrank_attention_folded_release(void* state) {
  delete static_cast<kg::kernels::MetricCaches*>(state);
}
