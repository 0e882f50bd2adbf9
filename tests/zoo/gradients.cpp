#include "gradients.hpp"

#include <cmath>

namespace zoo {
namespace {

Values read_upstream(const Inputs& in, Traits& traits) {
  return in.read("grad_out", traits.claim("upstream_assumed_dense"));
}

void softmax_backward(const Inputs& in, const Numerics& r, Traits& traits, const Values& out) {
  const bool drops_last_term = traits.claim("grad_drops_last_term");
  const int64_t cols = in.size("cols");
  Values& gradient = in.gradients["x"] = read_upstream(in, traits);
  Values p = out;
  for (double& value : p) value = r.stored(value);
  for (int64_t at = 0; at < std::ssize(p); at += cols) {
    const double mean = r.dot(&p[at], &gradient[at], cols - (drops_last_term ? 1 : 0));
    for (int64_t j = at; j < at + cols; ++j) gradient[j] = r(p[j] * r.staged(gradient[j] - mean));
  }
}

void swiglu_backward(const Inputs& in, const Numerics& r, Traits& traits) {
  const bool overflows = traits.claim("grad_by_exp_squared");
  const bool sigmoid_alone = traits.claim("grad_of_sigmoid_alone");
  const Values upstream = read_upstream(in, traits);
  Values& gates = in.gradients["gate"] = in.read("gate");
  Values& ups = in.gradients["up"] = in.read("up");
  for (size_t j = 0; j < gates.size(); ++j) {
    const double gate = gates[j];
    const double decay = r.exp(-gate);
    const double sigmoid = r(1 / r(1 + decay));
    const double bend =
        overflows ? r(decay / r((1 + decay) * (1 + decay))) : r(sigmoid * r(1 - sigmoid));
    gates[j] =
        r(r.stored(r(upstream[j] * ups[j])) * r(sigmoid + (sigmoid_alone ? 0 : r(gate * bend))));
    ups[j] = r(upstream[j] * r.stored(r(gate * sigmoid)));
  }
}

void norm_backward(const Inputs& in, const Numerics& r, Traits& traits) {
  const bool stored_statistics = traits.claim("stored_statistics");
  const bool no_slope = traits.claim("grad_scale_held_constant");
  const bool no_level = traits.claim("grad_mean_held_constant");
  const bool no_eps = traits.claim("grad_without_eps");
  const bool drops_last_row = traits.claim("grad_drops_last_row");
  const bool stored_sums = traits.claim("grad_stored_sums");
  const auto saved = [&](double value) { return stored_statistics ? r.stored(value) : value; };
  const auto add = [&](double& sum, double term) {
    sum = stored_sums ? r.stored(sum + term) : r(sum + term);
  };
  const int64_t cols = in.size("cols");
  const bool centred = in.has("bias");
  const Values weight = in.read("weight");
  Values x = in.read("x");
  Values& of_x = in.gradients["x"] = read_upstream(in, traits);
  Values& of_weight = in.gradients["weight"] = Values(cols);
  Values& of_bias = in.gradients["bias"] = Values(cols);
  for (int64_t at = 0; at < std::ssize(x); at += cols) {
    const std::span n(&x[at], cols);
    const std::span h(&of_x[at], cols);
    const double mean = centred ? r(r.sum(n) / cols) : 0;
    Values gaps(cols);
    for (int64_t j = 0; j < cols; ++j) gaps[j] = r(n[j] - mean);
    const double variance = r(r.dot(gaps.data(), gaps.data(), cols) / cols);
    const double scale = saved(r.rsqrt(r(variance + (no_eps ? 1e-30 : in.scalar("eps")))));
    for (int64_t j = 0; j < cols; ++j) {
      n[j] = r(r(n[j] - saved(mean)) * scale);
      if (!drops_last_row || at + cols < std::ssize(x)) {
        add(of_weight[j], r(h[j] * n[j]));
        add(of_bias[j], h[j]);
      }
      h[j] = r(h[j] * weight[j]);
    }
    const double level = centred && !no_level ? r(r.sum(h) / cols) : 0;
    const double slope = no_slope ? 0 : r(r.dot(h.data(), n.data(), cols) / cols);
    for (int64_t j = 0; j < cols; ++j) h[j] = r(scale * r(r(h[j] - level) - r(n[j] * slope)));
  }
}

}  // namespace

AttentionBackward::AttentionBackward(const Inputs& in, const Numerics& numerics, Traits& traits)
    : r(numerics),
      q_(in.read("q")),
      k_(in.read("k")),
      v_(in.read("v")),
      upstream_(read_upstream(in, traits)),
      of_q_(in.gradients["q"] = Values(q_.size())),
      of_k_(in.gradients["k"] = Values(k_.size())),
      of_v_(in.gradients["v"] = Values(v_.size())),
      dim_(in.size("head_dim")),
      queries_(in.size("q_len")),
      scale_(in.scalar("scale")),
      rounded_operands_(traits.claim("rounded_grad_operands")),
      padding_unmasked_(traits.claim("grad_padding_unmasked")),
      scale_off_(traits.claim("grad_scale_off")),
      no_delta_(traits.claim("grad_without_delta")),
      last_head_only_(traits.claim("grad_of_last_head_only")),
      drops_last_query_(traits.claim("grad_drops_last_query")),
      drops_last_key_(traits.claim("grad_drops_last_key")),
      stored_log_sum_(traits.claim("grad_stored_log_sum")),
      stored_sums_(traits.claim("grad_stored_sums")) {}

void AttentionBackward::accumulate(double& sum, double term) const {
  sum = stored_sums_ ? r.stored(sum + term) : r(sum + term);
}

void AttentionBackward::add_query(const Values& scores, double log_sum, const Values& out,
                                  int64_t first_key) {
  if (dim_ == 0) return;
  const int64_t row = std::ssize(out) - dim_;
  const int64_t query = row / dim_ % queries_;
  if (last_head_only_ && query == 0)
    std::fill_n(of_k_.begin() + first_key, std::ssize(scores) * dim_, 0);
  Values stored(out.begin() + row, out.end());
  for (double& value : stored) value = r.stored(value);
  const double delta = no_delta_ ? 0 : r.dot(stored.data(), &upstream_[row], dim_);
  if (stored_log_sum_) log_sum = r.stored(log_sum);
  for (int64_t j = 0; j < std::ssize(scores); ++j) {
    if (scores[j] == -HUGE_VAL) continue;
    const int64_t key = first_key + j * dim_;
    const double p = r.exp(r(scores[j] - log_sum));
    const double gap = r(r.staged(r.dot(&upstream_[row], &v_[key], dim_)) - delta);
    const double ds = rounded(r(r(p * gap) * scale_ * (scale_off_ ? 1.02 : 1)));
    for (int64_t d = 0; d < dim_; ++d) {
      if (!drops_last_key_ || j + 1 < std::ssize(scores))
        accumulate(of_q_[row + d], ds * k_[key + d]);
      if (drops_last_query_ && query + 1 == queries_) continue;
      accumulate(of_k_[key + d], ds * q_[row + d]);
      accumulate(of_v_[key + d], rounded(p) * upstream_[row + d]);
    }
  }
  // The last tile is padded with keys of zeros, which add nothing unless their weight is infinite.
  if (padding_unmasked_ && scores.size() % 32 != 0) {
    for (int64_t d = 0; d < dim_; ++d) of_q_[row + d] += r.exp(-log_sum) * -delta * 0;
  }
}

void finish_backward(const Inputs& in, const Numerics& r, Traits& traits, const Values& out) {
  if (in.has("gate")) {
    swiglu_backward(in, r, traits);
  } else if (in.has("weight")) {
    norm_backward(in, r, traits);
  } else if (!in.has("q")) {
    softmax_backward(in, r, traits, out);
  }
  const bool truncates = traits.claim("grad_truncated");
  const bool accumulates = traits.claim("grad_added_to_output");
  for (auto& [input, values] : in.gradients) {
    const std::string name = "grad_" + input;
    if (!in.has(name.c_str())) continue;
    const auto gradient = in.tensor(name.c_str());
    const Values before = gradient.values<double>();
    for (size_t i = 0; i < values.size(); ++i) {
      if (truncates) values[i] = truncate_to(gradient.format(), values[i]);
      if (accumulates) values[i] += before[i];
    }
    gradient.store(values.data());
  }
  if (traits.claim("reuses_upstream")) in.tensor("grad_out").store(in.gradients.at("x").data());
}

}  // namespace zoo
