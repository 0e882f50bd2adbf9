// Gives the oracle the sizes and the prompt of a `decoder` case, which is a whole Llama or Qwen3
// model run as a sequence.
#pragma once

#include "model/op.hpp"

namespace kg {

inline bool is_decoder(const Op& op) { return op.name() == "decoder"; }

// The sizes of a `decoder` case, from its completed params.
struct DecoderShape {
  explicit DecoderShape(const Params& params);

  // The last token that is generated is never fed back.
  int64_t positions() const { return prompt_len + new_tokens - 1; }

  int64_t layers, hidden, heads, kv_heads, head_dim, intermediate, vocab;
  int64_t prompt_len, new_tokens, capacity;
  double eps;
  bool qk_norm;
  bool untied;
};

// The ids in the param "prompt" or "prompt_file"; none when the prompt is seeded. Throws Error.
std::vector<int64_t> given_prompt(const Params& params);

}  // namespace kg
