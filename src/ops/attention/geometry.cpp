#include "ops/attention/parts.hpp"

namespace kg {

AttentionGeometry::AttentionGeometry(const Params& params)
    : batch(params.integer("batch")),
      heads(params.integer("heads")),
      kv_heads(params.integer("kv_heads")),
      q_len(params.integer("q_len")),
      kv_len(params.integer("kv_len")),
      head_dim(params.integer("head_dim")),
      window(params.integer("window")),
      block(params.integer("block")),
      scale(params.number("scale")),
      causal(params.text("causal") != "none"),
      top_left(params.text("causal") == "top_left") {}

std::pair<int64_t, int64_t> AttentionGeometry::visible(int64_t position, int64_t length) const {
  int64_t end = length;
  if (causal) end = position < 0 ? 0 : std::min(length, (position / block + 1) * block);
  const int64_t begin = window > 0 ? std::max<int64_t>(0, position - window + 1) : 0;
  return {std::min(begin, end), end};
}

std::vector<int64_t> AttentionGeometry::key_lengths(const Tensors& inputs) const {
  std::vector<int64_t> lengths(batch, kv_len);
  if (const auto found = inputs.find("kv_lens"); found != inputs.end()) {
    std::ranges::copy(found->second.values(), lengths.begin());
  }
  return lengths;
}

ScoreBias::ScoreBias(const Problem& problem, const Tensors& inputs) : geometry_(problem.params) {
  const AttentionGeometry& g = geometry_;
  if (problem.find("mask") != nullptr) {
    const Tensor& mask = inputs.at("mask");
    mask_ = mask.broadcast_to({g.batch, g.heads, g.q_len, g.kv_len});
  }
  if (problem.find("alibi_slopes") != nullptr) slopes_ = inputs.at("alibi_slopes").values();
}

std::vector<double> ScoreBias::of_query(int64_t row, int64_t length) const {
  const AttentionGeometry& g = geometry_;
  std::vector<double> bias(length);
  if (mask_) mask_->read(row * g.kv_len, bias);
  const bool boolean = mask_ && mask_->dtype() == DType::boolean;
  const int64_t position = g.position(row % g.q_len, length);
  const auto [begin, end] = g.visible(position, length);
  const double slope = slopes_.empty() ? 0 : slopes_[row / g.q_len % g.heads];
  for (int64_t j = 0; j < length; ++j) {
    const bool hidden = j < begin || j >= end || (boolean && bias[j] == 0);
    bias[j] = hidden ? -INFINITY : (boolean ? 0 : bias[j]) - slope * std::abs(position - j);
  }
  return bias;
}

}  // namespace kg
