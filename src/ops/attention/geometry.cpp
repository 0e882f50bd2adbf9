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

}  // namespace kg
