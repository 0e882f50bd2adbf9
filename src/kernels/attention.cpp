#include "kernels/attention.hpp"

#include "kernels/support/math.hpp"

namespace kg::kernels {

Attention::Attention(const Call& call)
    : q(call.tensor_sized_by("q", {"batch", "heads", "q_len", "head_dim"})),
      k(call.tensor_sized_by("k", {"batch", "kv_heads", "kv_len", "head_dim"})),
      v(call.tensor("v", k.shape())),
      out(call.tensor("out", q.shape())),
      scale(call.number("scale", 1 / std::sqrt(q.size(3)))) {
  require(q.size(0) == k.size(0) && q.size(3) == k.size(3),
          "q and k must have the same batch and head_dim");
  require(q.size(1) == 0 || (k.size(1) > 0 && q.size(1) % k.size(1) == 0),
          "kv_heads must divide heads");
  read_causality(call);
  read_mask(call);
  read_lengths(call);
  if (call.has("alibi_slopes")) slopes_ = call.tensor("alibi_slopes", {q.size(1)}).values<double>();
}

Attention::Attention(const View& queries, const View& keys, const View& values, const View& results)
    : q(queries),
      k(keys),
      v(values),
      out(results),
      scale(1 / std::sqrt(q.size(3))),
      causal_(true) {}

void Attention::read_causality(const Call& call) {
  const std::string_view causal = call.text("causal", "none");
  top_left_ = causal == "top_left";
  causal_ = top_left_ || causal == "bottom_right";
  require(causal_ || causal == "none", "causal must be none, bottom_right or top_left");
  window_ = call.integer("window", 0);
  require(window_ >= 0, "window must not be negative");
  block_ = call.integer("block", 1);
  require(block_ >= 1, "block must be at least 1");
}

void Attention::read_mask(const Call& call) {
  const std::string_view kind = call.text("mask", "none");
  if (kind == "none") return;
  additive_ = kind == "additive";
  require(additive_ || kind == "bool", "mask must be none, bool or additive");
  const std::array scores{q.size(0), q.size(1), q.size(2), k.size(2)};
  const View mask = call.tensor("mask");
  require(mask.broadcasts_to(scores),
          "the mask does not broadcast to [batch, heads, q_len, kv_len]");
  mask_ = mask.broadcast_to(scores);
}

void Attention::read_lengths(const Call& call) {
  if (!call.has("kv_lens")) return;
  lengths_ = call.tensor("kv_lens", {q.size(0)}).values<double>();
  for (const double length : lengths_) {
    require(length >= 0 && length <= k.size(2), "kv_lens must lie in 0..kv_len");
  }
}

int64_t Attention::kv_length(int64_t batch) const {
  return lengths_.empty() ? k.size(2) : static_cast<int64_t>(lengths_[batch]);
}

bool Attention::fits_f32() const {
  return q.fits_f32() && k.fits_f32() && v.fits_f32() && out.fits_f32() &&
         (!additive_ || mask_.value_or(q).fits_f32());
}

int64_t Attention::position(const Query& query) const {
  return top_left_ ? query.index : query.index + kv_length(query.batch) - q.size(2);
}

KeyRange Attention::visible_keys(const Query& query) const {
  const int64_t at = position(query);
  int64_t end = kv_length(query.batch);
  if (causal_) end = at < 0 ? 0 : std::min(end, round_up(at + 1, block_));
  return {window_ > 0 ? std::clamp<int64_t>(at - window_ + 1, 0, end) : 0, end};
}

template <class T>
void Attention::add_bias(const Query& query, KeyRange keys, T* scores, T* spare) const {
  const int64_t count = keys.size();
  if (!slopes_.empty()) {
    const T slope = slopes_[query.head];
    const int64_t own = position(query) - keys.first;
    for (int64_t j = 0; j < count; ++j) scores[j] -= slope * static_cast<T>(std::abs(own - j));
  }
  if (!mask_) return;
  query.row_of(*mask_).slice(0, keys.first, count).load(spare);
  if (additive_) {
    for (int64_t j = 0; j < count; ++j) scores[j] += spare[j];
  } else {
    for (int64_t j = 0; j < count; ++j) scores[j] = spare[j] != 0 ? scores[j] : minus_infinity<T>;
  }
}

template void Attention::add_bias(const Query&, KeyRange, float*, float*) const;
template void Attention::add_bias(const Query&, KeyRange, double*, double*) const;

}  // namespace kg::kernels
