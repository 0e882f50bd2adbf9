#include <cmath>

#include "kernels/attention.hpp"
#include "kernels/fast/gemm.hpp"
#include "kernels/support/threads.hpp"

namespace kg::kernels {
namespace {

// A checked decoder call.
struct Model {
  explicit Model(const Call& call)
      : k_cache(call.tensor_sized_by("k_cache", {"layers", "kv_heads", "capacity", "head_dim"})),
        v_cache(call.tensor("v_cache", k_cache.shape())),
        embedding(call.tensor_sized_by("embedding", {"vocab", "hidden"})),
        w_gate(call.tensor_sized_by("w_gate", {"layers", "intermediate", "hidden"})),
        layers(k_cache.size(0)),
        heads(call.integer("heads", 0)),
        kv_heads(k_cache.size(1)),
        head_dim(k_cache.size(3)),
        hidden(embedding.size(1)),
        eps(call.number("eps", 1e-6)),
        w_up(call.tensor("w_up", w_gate.shape())),
        w_down(call.tensor("w_down", {layers, hidden, w_gate.size(1)})),
        wq(call.tensor("wq", {layers, heads * head_dim, hidden})),
        wk(call.tensor("wk", {layers, kv_heads * head_dim, hidden})),
        wv(call.tensor("wv", wk.shape())),
        wo(call.tensor("wo", {layers, hidden, heads * head_dim})),
        attention_norm(call.tensor("attention_norm", {layers, hidden})),
        mlp_norm(call.tensor("mlp_norm", {layers, hidden})),
        final_norm(call.tensor("final_norm", {hidden})),
        lm_head(call.has("lm_head") ? call.tensor("lm_head", embedding.shape()) : embedding),
        frequencies(call.tensor("rope_frequencies", {head_dim / 2}).values<double>()) {
    require(kv_heads > 0 && heads % kv_heads == 0, "kv_heads must divide heads");
    require(head_dim % 2 == 0, "head_dim must be even");
    if (!call.has("q_norm")) return;
    q_norm = call.tensor("q_norm", {layers, head_dim});
    k_norm = call.tensor("k_norm", {layers, head_dim});
  }

  View k_cache, v_cache, embedding, w_gate;
  int64_t layers, heads, kv_heads, head_dim, hidden;
  double eps;
  View w_up, w_down, wq, wk, wv, wo, attention_norm, mlp_norm, final_norm, lm_head;
  std::optional<View> q_norm, k_norm;
  std::vector<double> frequencies;
};

// Activations, one token to a row. It keeps its memory when it is resized.
template <class T>
class Rows {
 public:
  void resize(int64_t count, int64_t width) {
    count_ = count;
    width_ = width;
    pitch_ = padded(width + 1);  // no power of two, so that a column spreads over the cache's sets
    if (std::ssize(values_) < count * pitch_) values_.resize(count * pitch_);
  }
  int64_t count() const { return count_; }
  int64_t width() const { return width_; }
  T* operator[](int64_t row) { return values_.data() + row * pitch_; }

  View matrix() { return view({count_, width_}, {pitch_, 1}); }
  // As [1, heads, tokens, head_dim].
  View by_head(int64_t dim) { return view({1, width_ / dim, count_, dim}, {0, dim, pitch_, 1}); }

 private:
  View view(std::vector<int64_t> shape, std::vector<int64_t> strides) {
    return View(kg_tensor{values_.data(),
                          {KG_DEVICE_CPU, 0},
                          static_cast<int32_t>(shape.size()),
                          {KG_FLOAT, 8 * sizeof(T), 1},
                          shape.data(),
                          strides.data(),
                          0});
  }

  std::vector<T> values_;
  int64_t count_ = 0;
  int64_t width_ = 0;
  int64_t pitch_ = 0;
};

// Dot products, and attention one query at a time.
template <class T>
struct Plainly {
  using Number = T;
  int threads = 1;

  void project(Rows<T>& x, const View& weight, Rows<T>& y) const {
    const bool direct =
        std::is_same_v<T, float> && weight.format() == Format::f32 && weight.stride(1) == 1;
    std::vector<T> converted(direct ? 0 : x.width());
    for (int64_t j = 0; j < y.width(); ++j) {
      if (!direct) weight[j].load(converted.data());
      const T* row = direct ? static_cast<const T*>(weight[j].data()) : converted.data();
      for (int64_t i = 0; i < x.count(); ++i) {
        const T* token = x[i];
        y[i][j] = sum_of(0, x.width(), [&](int64_t k) { return token[k] * row[k]; });
      }
    }
  }
  void attend(const Attention& attention) const { attend_plainly(attention, threads); }
};

// Tiled products and flash attention.
struct InTiles {
  using Number = float;
  int threads = 1;

  void project(Rows<float>& x, const View& weight, Rows<float>& y) const {
    // The right factor is rearranged for every product, so many tokens take that side; a few
    // stream the weights as they lie.
    constexpr int64_t few_tokens = 6;
    if (x.count() <= few_tokens) return gemm(x.matrix(), weight.transposed(), y.matrix(), threads);
    gemm(weight, x.matrix().transposed(), y.matrix().transposed(), threads);
  }
  void attend(const Attention& attention) const { attend_in_tiles(attention, threads); }
};

// Takes consecutive tokens through the layers together.
template <class Method>
class Forward {
  using T = typename Method::Number;

 public:
  void run(const Model& model, Method method, int64_t position, std::span<const double> tokens) {
    model_ = &model;
    method_ = method;
    position_ = position;
    hidden_.resize(std::ssize(tokens), model.hidden);
    for (int64_t i = 0; i < hidden_.count(); ++i) {
      require(tokens[i] >= 0 && tokens[i] < model.embedding.size(0),
              "a token is outside the vocabulary");
      model.embedding[static_cast<int64_t>(tokens[i])].load(hidden_[i]);
    }
    find_angles();
    for (int64_t layer = 0; layer < model.layers; ++layer) {
      attend(layer);
      feed_forward(layer);
    }
  }

  // From the last token that has been run.
  void predict(const View& logits, const View& next_token) {
    normed_.resize(1, model_->hidden);
    rms_norm(hidden_[hidden_.count() - 1], model_->final_norm.template values<T>(), normed_[0]);
    project(normed_, model_->lm_head, up_);
    logits.store(up_[0]);
    const auto best = static_cast<double>(std::max_element(up_[0], up_[0] + up_.width()) - up_[0]);
    next_token.store(&best);
  }

 private:
  template <class Body>
  void for_each_token(const Body& body) {
    constexpr int64_t tokens_a_task = 32;
    const int64_t count = hidden_.count();
    run_tasks(divide_up(count, tokens_a_task), method_.threads, [&](int64_t task) {
      for (int64_t i = task * tokens_a_task; i < std::min(count, (task + 1) * tokens_a_task); ++i)
        body(i);
    });
  }

  void project(Rows<T>& x, const View& weight, Rows<T>& y) {
    y.resize(x.count(), weight.size(0));
    method_.project(x, weight, y);
  }

  void rms_norm(const T* x, const std::vector<T>& gains, T* y) const {
    const int64_t width = std::ssize(gains);
    const T squares = sum_of(0, width, [&](int64_t j) { return x[j] * x[j]; });
    const T scale = 1 / std::sqrt(squares / width + static_cast<T>(model_->eps));
    for (int64_t j = 0; j < width; ++j) y[j] = x[j] * scale * gains[j];
  }

  void normalize_hidden(const View& weight) {
    const std::vector<T> gains = weight.values<T>();
    normed_.resize(hidden_.count(), hidden_.width());
    for_each_token([&](int64_t i) { rms_norm(hidden_[i], gains, normed_[i]); });
  }

  void add_projection(Rows<T>& x, const View& weight) {
    project(x, weight, normed_);
    for (int64_t i = 0; i < hidden_.count(); ++i) {
      for (int64_t j = 0; j < hidden_.width(); ++j) hidden_[i][j] += normed_[i][j];
    }
  }

  // Each token's cosines, and then its sines.
  void find_angles() {
    const int64_t half = model_->head_dim / 2;
    angles_.resize(hidden_.count(), 2 * half);
    for_each_token([&](int64_t i) {
      for (int64_t t = 0; t < half; ++t) {
        angles_[i][t] = std::cos((position_ + i) * model_->frequencies[t]);
        angles_[i][half + t] = std::sin((position_ + i) * model_->frequencies[t]);
      }
    });
  }

  void rotate(Rows<T>& x, const std::optional<View>& norm, int64_t layer) {
    const std::vector<T> gains = norm ? (*norm)[layer].values<T>() : std::vector<T>();
    const int64_t half = model_->head_dim / 2;
    for_each_token([&](int64_t i) {
      const T* turn = angles_[i];
      for (T* head = x[i]; head < x[i] + x.width(); head += 2 * half) {
        if (norm) rms_norm(head, gains, head);
        for (int64_t t = 0; t < half; ++t) {
          const T low = head[t];
          head[t] = low * turn[t] - head[half + t] * turn[half + t];
          head[half + t] = head[half + t] * turn[t] + low * turn[half + t];
        }
      }
    });
  }

  // Gives the layer's cache up to and with the new slots.
  View append(Rows<T>& x, const View& cache, int64_t layer) {
    for_each_token([&](int64_t i) { cache[layer].slice(1, position_ + i, 1).store(x[i]); });
    return cache.slice(0, layer, 1).slice(2, 0, position_ + x.count());
  }

  void attend(int64_t layer) {
    const Model& model = *model_;
    normalize_hidden(model.attention_norm[layer]);
    project(normed_, model.wk[layer], up_);
    rotate(up_, model.k_norm, layer);
    const View keys = append(up_, model.k_cache, layer);
    project(normed_, model.wv[layer], up_);
    const View values = append(up_, model.v_cache, layer);
    project(normed_, model.wq[layer], up_);
    rotate(up_, model.q_norm, layer);
    gate_.resize(up_.count(), up_.width());
    method_.attend(
        Attention(up_.by_head(model.head_dim), keys, values, gate_.by_head(model.head_dim)));
    add_projection(gate_, model.wo[layer]);
  }

  void feed_forward(int64_t layer) {
    normalize_hidden(model_->mlp_norm[layer]);
    project(normed_, model_->w_gate[layer], gate_);
    project(normed_, model_->w_up[layer], up_);
    for_each_token([&](int64_t i) {
      for (int64_t j = 0; j < up_.width(); ++j)
        up_[i][j] *= gate_[i][j] / (1 + std::exp(-gate_[i][j]));
    });
    add_projection(up_, model_->w_down[layer]);
  }

  const Model* model_ = nullptr;
  Method method_;
  int64_t position_ = 0;
  Rows<T> hidden_, normed_, angles_;
  Rows<T> gate_, up_;  // attention borrows these two
};

// `batch` tokens at a time; 0 is all of the step's.
template <class Method>
void decode(const Call& call, const Model& model, Method method, int64_t batch) {
  const int64_t capacity = model.k_cache.size(2);
  const int64_t position = call.integer("position", 0);
  const int64_t count = call.integer("count", 1);
  require(position >= 0 && count >= 1 && position + count <= capacity,
          "the step does not fit the cache's capacity");
  const std::vector<double> tokens =
      call.tensor("tokens", {capacity}).slice(0, position, count).values<double>();
  thread_local Forward<Method> forward;  // for its buffers
  if (batch <= 0) batch = count;
  for (int64_t at = 0; at < count; at += batch)
    forward.run(model, method, position + at,
                std::span(tokens).subspan(at, std::min(batch, count - at)));
  if (call.flag("needs_logits"))
    forward.predict(call.tensor("logits", {model.lm_head.size(0)}), call.tensor("next_token"));
}

bool needs_f64(const Call& call) { return call.text("dtype", "f32") == "f64"; }

void decoder_simple(const Call& call) {
  if (needs_f64(call)) return decode(call, Model(call), Plainly<double>(), 1);
  decode(call, Model(call), Plainly<float>(), 1);
}

void decoder_chunked(const Call& call) {
  const int64_t batch = call.integer("chunk_size", 0);
  if (needs_f64(call)) return decode(call, Model(call), Plainly<double>{call.threads()}, batch);
  decode(call, Model(call), InTiles{call.threads()}, batch);
}

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN(decoder_simple)
KG_BUILTIN(decoder_chunked)
