#include <cmath>
#include <optional>

#include "gradients.hpp"

namespace zoo {
namespace {

constexpr int64_t tile = 32;

struct Variation {
  Traits& traits;
  // Right.
  bool online = traits.claim("online");
  bool split_keys = traits.claim("split_keys");
  bool rounded_weights = traits.claim("rounded_weights");
  bool total_of_rounded = traits.claim("total_of_rounded");
  bool normalized_first = traits.claim("normalized_first");
  bool scaled_q = traits.claim("scaled_q");
  bool rounded_q = traits.claim("rounded_q");
  bool scaled_q_and_k = traits.claim("scaled_q_and_k");
  // Wrong.
  bool drops_last_key = traits.claim("drops_last_key");
  bool drops_first_key = traits.claim("drops_first_key");
  bool drops_tile_edge = traits.claim("drops_tile_edge");
  bool drops_tail = traits.claim("drops_tail");
  bool pads_with_zeros = traits.claim("pads_with_zeros");
  bool scale_off = traits.claim("scale_off");
  bool scale_rounded = traits.claim("scale_rounded");
  bool kv_head_modulo = traits.claim("kv_head_modulo");
  bool kv_head_over_count = traits.claim("kv_head_over_count");
  bool other_corner = traits.claim("other_corner");
  bool sees_next_key = traits.claim("sees_next_key");
  bool block_ignored = traits.claim("block_ignored");
  bool window_too_wide = traits.claim("window_too_wide");
  bool finite_minus_infinity = traits.claim("finite_minus_infinity");
  bool empty_row_nan = traits.claim("empty_row_nan");
  bool empty_tile_nan = traits.claim("empty_tile_nan");
  bool mask_batch_as_head = traits.claim("mask_batch_as_head");
  bool mask_scaled = traits.claim("mask_scaled");
  bool alibi_flipped = traits.claim("alibi_flipped");
  bool no_maximum = traits.claim("no_maximum");
  bool maximum_from_zero = traits.claim("maximum_from_zero");
  bool maximum_of_first_tile = traits.claim("maximum_of_first_tile");
  bool maximum_before_mask = traits.claim("maximum_before_mask");
  bool no_rescale = traits.claim("no_rescale");
  bool total_plus_epsilon = traits.claim("total_plus_epsilon");
  bool reads_unused = traits.claim("reads_unused");
  bool rounded_scores = traits.claim("rounded_scores");
  bool rounded_running_sums = traits.claim("rounded_running_sums");
};

// Softmax-weighted sums over some of the keys.
struct Partial {
  double maximum = -HUGE_VAL;
  double total = 0;
  Values sums;
};

class Attention {
 public:
  Attention(const Inputs& in, const Numerics& numerics, Traits& traits)
      : in_(in), r(numerics), is{traits} {
    if (in.has("grad_out")) backward_.emplace(in, numerics, traits);
    if (is.scale_off) scale_ *= 1.02;
    if (is.scale_rounded) scale_ = round_to(Format::bf16, scale_);
    if (in.has("mask")) {
      const auto mask = in.tensor("mask");
      std::ranges::copy(mask.shape(), mask_shape_.end() - mask.rank());
    }
    if (is.scaled_q || is.rounded_q) {
      for (double& x : q_) x = is.rounded_q ? r.stored(r(x * r(scale_))) : r(x * r(scale_));
      scale_ = 1;
    } else if (is.scaled_q_and_k) {
      const double root = r(std::sqrt(std::abs(scale_)));
      for (double& x : q_) x = r(x * root);
      for (double& x : k_) x = r(x * root);
      scale_ = std::copysign(1.0, scale_);
    }
  }

  Values compute() {
    Values out;
    for (batch_ = 0; batch_ < in_.size("batch"); ++batch_) {
      length_ = lengths_.empty() ? keys_ : static_cast<int64_t>(lengths_[batch_]);
      for (head_ = 0; head_ < heads_; ++head_) {
        for (query_ = 0; query_ < queries_; ++query_) append_row(out);
      }
    }
    return out;
  }

 private:
  int64_t kv_offset(int64_t key) const {
    int64_t kv_head = head_ / (heads_ / kv_heads_);
    if (is.kv_head_modulo) kv_head = head_ % kv_heads_;
    if (is.kv_head_over_count) kv_head = head_ / kv_heads_ % kv_heads_;
    return ((batch_ * kv_heads_ + kv_head) * keys_ + key) * dim_;
  }

  int64_t position() const {
    return (causal_ == "top_left") != is.other_corner ? query_ : query_ + length_ - queries_;
  }

  double mask_at(int64_t key) const {
    const std::array index{is.mask_batch_as_head ? head_ : batch_, head_, query_, key};
    int64_t at = 0;
    for (int axis = 0; axis < 4; ++axis)
      at = at * mask_shape_[axis] + index[axis] % mask_shape_[axis];
    return mask_[at];
  }

  bool is_dropped(int64_t key) const {
    return (is.drops_last_key && key == length_ - 1) || (is.drops_first_key && key == 0) ||
           (is.drops_tile_edge && key == 128) ||
           (is.drops_tail && length_ > 128 && key >= length_ / 128 * 128);
  }

  bool is_visible(int64_t key) const {
    const double block = is.block_ignored ? 1 : block_;
    const int64_t reach = position() + (is.sees_next_key ? 1 : 0);
    if (key >= length_ || is_dropped(key)) return false;
    if (causal_ != "none" && std::floor(key / block) > std::floor(reach / block)) return false;
    if (window_ > 0 && key <= position() - window_ - (is.window_too_wide ? 1 : 0)) return false;
    return mask_.empty() || additive_ || mask_at(key) != 0;
  }

  double unmasked_score(int64_t key) const {
    const double* q = q_.data() + ((batch_ * heads_ + head_) * queries_ + query_) * dim_;
    double score = r.staged(r.staged(r.dot(q, k_.data() + kv_offset(key), dim_)) * r(scale_));
    if (!slopes_.empty()) {
      const double penalty = r.staged(slopes_[head_] * std::abs(position() - key));
      score = r.staged(is.alibi_flipped ? score + penalty : score - penalty);
    }
    if (additive_) score = r.staged(score + mask_at(key) * (is.mask_scaled ? scale_ : 1));
    return is.rounded_scores ? r.stored(score) : score;
  }

  Values scores() const {
    Values all(is.reads_unused ? keys_ : length_, is.finite_minus_infinity ? -5e4 : -HUGE_VAL);
    for (int64_t key = 0; key < length_; ++key) {
      if (is_visible(key)) all[key] = unmasked_score(key);
    }
    return all;
  }

  double maximum_of(const Values& scores, int64_t first, int64_t end) const {
    double maximum = is.maximum_from_zero || is.no_maximum ? 0 : -HUGE_VAL;
    if (is.maximum_of_first_tile) end = std::min(end, tile);
    for (int64_t key = first; key < end && !is.no_maximum; ++key) {
      maximum = std::max(maximum, is.maximum_before_mask ? unmasked_score(key) : scores[key]);
    }
    return maximum;
  }

  double weight(double score, double maximum) const {
    return maximum == -HUGE_VAL && !is.empty_tile_nan ? 0 : r.exp(r(score - maximum));
  }

  Partial attend(const Values& scores, int64_t first, int64_t end, double least_maximum) const {
    Partial part{std::max(least_maximum, maximum_of(scores, first, end))};
    Values weights;
    for (int64_t key = first; key < end; ++key)
      weights.push_back(weight(scores[key], part.maximum));
    part.total = r.sum(weights);
    if (is.normalized_first && part.total != 0) {
      for (double& w : weights) w = r.staged(w / part.total);
      part.total = 1;
    }
    if (is.rounded_weights) {
      for (double& w : weights) w = r.stored(w);
    }
    if (is.total_of_rounded) part.total = r.sum(weights);
    for (int64_t d = 0; d < dim_; ++d) {
      part.sums.push_back(
          r.dot(weights.data(), v_.data() + kv_offset(first) + d, end - first, dim_));
    }
    return part;
  }

  void merge(Partial& all, const Partial& part) const {
    const double maximum = std::max(all.maximum, part.maximum);
    const double old = weight(all.maximum, maximum);
    const double fresh = weight(part.maximum, maximum);
    all.maximum = maximum;
    all.total = r(r(all.total * old) + r(part.total * fresh));
    for (int64_t d = 0; d < dim_; ++d) {
      const double sum = r(r(all.sums[d] * (is.no_rescale ? 1 : old)) + r(part.sums[d] * fresh));
      all.sums[d] = is.rounded_running_sums ? r.stored(sum) : sum;
    }
  }

  void append_row(Values& out) const {
    const Values row = scores();
    const auto count = std::ssize(row);
    const int64_t step = is.online || is.split_keys ? tile : count;
    Partial all{.sums = Values(dim_)};
    for (int64_t first = 0; first < count; first += step) {
      merge(all,
            attend(row, first, std::min(count, first + step), is.online ? all.maximum : -HUGE_VAL));
    }
    if (is.pads_with_zeros) merge(all, {0, static_cast<double>(-count & (tile - 1)), Values(dim_)});
    if (is.total_plus_epsilon) all.total += 1e-3;
    for (const double sum : all.sums) {
      out.push_back(all.total == 0 && !is.empty_row_nan ? 0 : r(sum * r(1 / all.total)));
    }
    if (backward_)
      backward_->add_query(row, r(all.maximum + r(std::log(all.total))), out, kv_offset(0));
  }

  const Inputs& in_;
  const Numerics& r;
  const Variation is;
  Values q_ = in_.read("q");
  Values k_ = in_.read("k");
  Values v_ = in_.read("v");
  Values mask_ = in_.read("mask");
  Values slopes_ = in_.read("alibi_slopes");
  Values lengths_ = in_.read("kv_lens");
  std::array<int64_t, 4> mask_shape_{1, 1, 1, 1};
  int64_t heads_ = in_.size("heads");
  int64_t kv_heads_ = in_.size("kv_heads");
  int64_t queries_ = in_.size("q_len");
  int64_t keys_ = in_.size("kv_len");
  int64_t dim_ = in_.size("head_dim");
  int64_t window_ = in_.size("window");
  int64_t block_ = in_.size("block");
  double scale_ = in_.scalar("scale");
  std::string_view causal_ = in_.text("causal", "none");
  bool additive_ = in_.text("mask", "none") == "additive";
  mutable std::optional<AttentionBackward> backward_;
  // The row being computed.
  int64_t batch_ = 0;
  int64_t head_ = 0;
  int64_t query_ = 0;
  int64_t length_ = 0;
};

Values attention(const Inputs& in, const Numerics& r, Traits& traits) {
  return Attention(in, r, traits).compute();
}

}  // namespace
}  // namespace zoo

ZOO_KERNEL(attention, "q")
