// Declares what the CPU attention builtins share: the parsed call with its masking rules, and the
// forward and backward loops.
#pragma once

#include <optional>
#include <vector>

#include "kernels/support/backward.hpp"

namespace kg::kernels {

struct Query {
  int64_t batch = 0;
  int64_t head = 0;
  int64_t index = 0;

  // Its row of a [B, H, Q, any] tensor.
  View row_of(const View& tensor) const { return tensor[batch][head][index]; }
};

struct KeyRange {
  int64_t first = 0;
  int64_t end = 0;

  int64_t size() const { return end - first; }
};

// A checked attention call, and which keys its conventions let each query see.
class Attention {
 public:
  explicit Attention(const Call& call);
  // Causal attention of the newest queries over a cache that ends with their own keys.
  Attention(const View& queries, const View& keys, const View& values, const View& results);

  int64_t group() const { return q.size(1) / k.size(1); }  // query heads to a KV head
  int64_t kv_length(int64_t batch) const;                  // later slots may hold anything
  bool fits_f32() const;

  // The keys that length, causality and window leave; the mask may hide more.
  KeyRange visible_keys(const Query& query) const;
  bool has_bias() const { return mask_ || !slopes_.empty(); }
  // Adds ALiBi and the mask to the scores of these keys. `spare` has room for as many.
  template <class T>
  void add_bias(const Query& query, KeyRange keys, T* scores, T* spare) const;

  View q;
  View k;
  View v;
  View out;
  double scale;

 private:
  void read_causality(const Call& call);
  void read_mask(const Call& call);
  void read_lengths(const Call& call);
  int64_t position(const Query& query) const;

  bool causal_ = false;
  bool top_left_ = false;
  int64_t window_ = 0;
  int64_t block_ = 1;
  std::optional<View> mask_;  // broadcast to [B, H, Q, K]
  bool additive_ = false;
  std::vector<double> slopes_;
  std::vector<double> lengths_;
};

// One query at a time, with its whole row of scores.
void attend_plainly(const Attention& attention, int threads);
// By online softmax, in vector instructions.
void attend_in_tiles(const Attention& attention, int offered_threads);

// The backward pass in the same way: on one thread, or with a KV head to each.
void attention_backward(Backward& pass);
void attention_threaded_backward(Backward& pass);

}  // namespace kg::kernels
