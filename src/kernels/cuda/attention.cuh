// Holds an attention call, and the rules of which keys a query sees.
#pragma once

#include <cmath>
#include <string_view>

#include "launch.cuh"

namespace kg::gpu {

// One query head of one sequence.
struct Head {
  int64_t batch, index, kv_index;
  int64_t length;          // of its keys
  int64_t first_position;  // that of query 0
  float slope;
};

struct KeyRange {
  int64_t begin, end;
};

struct Attention {
  explicit Attention(const kg_call* call)
      : q(view_of(call, "q", 4)),
        k(view_of(call, "k", 4)),
        v(view_of(call, "v", 4)),
        out(view_of(call, "out", 4)),
        mask(view_of(call, "mask", 4)),
        slopes(view_of(call, "alibi_slopes", 1)),
        lengths(view_of(call, "kv_lens", 1)),
        heads(q.shape[0] * q.shape[1]),
        queries(q.shape[2]),
        depth(q.shape[3]),
        window(static_cast<int64_t>(call->number(call, "window", 0))),
        block(most(static_cast<int64_t>(call->number(call, "block", 1)), 1)),
        scale(static_cast<float>(call->number(call, "scale", 1 / std::sqrt(most(depth, 1))))) {
    const std::string_view alignment = call->text(call, "causal", "none");
    causal = alignment != "none";
    top_left = alignment == "top_left";
  }

  bool mask_fits() const {
    for (int axis = 0; axis < 4; ++axis) {
      const int64_t scores = axis == 3 ? k.shape[2] : q.shape[axis];
      if (mask.shape[axis] != 1 && mask.shape[axis] != scores) return false;
    }
    return mask.floating() || mask.type == Type::boolean;
  }

  bool runnable(const kg_call* call) const {
    const auto absent = [&](const char* name) { return call->tensor(call, name) == nullptr; };
    return supported(call, q, k, v, out) &&
           (heads == 0 || (k.shape[1] > 0 && q.shape[1] % k.shape[1] == 0)) &&
           (absent("mask") || mask_fits()) && (absent("alibi_slopes") || slopes.floating()) &&
           (absent("kv_lens") || lengths.type == Type::i32);
  }

  // `number` counts through the heads of all sequences.
  __device__ Head head(int64_t number) const {
    Head h{number / q.shape[1], number % q.shape[1]};
    h.kv_index = h.index / (q.shape[1] / k.shape[1]);
    h.length = k.shape[2];
    if (lengths.type == Type::i32) {
      const int32_t given = static_cast<const int32_t*>(lengths.data)[lengths.offset(h.batch, 0)];
      h.length = least(most(given, 0), h.length);
    }
    h.first_position = top_left ? 0 : h.length - queries;
    h.slope = slopes.type == Type::other ? 0.0F : slopes.load(slopes.offset(h.index, 0));
    return h;
  }

  // Neither end moves back from one query to the next.
  __device__ KeyRange visible(const Head& h, int64_t query) const {
    const int64_t position = h.first_position + query;
    const int64_t causal_end = position < 0 ? 0 : (position / block + 1) * block;
    return {window > 0 ? most(position - window + 1, 0) : 0,
            causal ? least(causal_end, h.length) : h.length};
  }

  // For a key in the visible range, from its product with the query.
  __device__ float score(const Head& h, int64_t query, int64_t key, float product) const {
    const auto distance = static_cast<float>(h.first_position + query - key);
    const float biased = product * scale - h.slope * fabsf(distance);
    if (mask.type == Type::other) return biased;
    const int64_t at = mask.offset(h.batch, h.index, query, key);
    if (mask.type != Type::boolean) return biased + mask.load(at);
    return static_cast<const uint8_t*>(mask.data)[at] != 0 ? biased : -INFINITY;
  }

  View q, k, v, out, mask, slopes, lengths;
  int64_t heads;  // of all sequences together
  int64_t queries, depth, window, block;
  float scale;
  bool causal, top_left;
};

}  // namespace kg::gpu
