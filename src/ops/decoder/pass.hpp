// Runs the decoder's reference, either exactly or with imitated rounding errors.
#pragma once

#include "ops/decoder.hpp"
#include "ops/decoder/rounding.hpp"
#include "ops/matrix.hpp"

namespace kg {

enum class Cache : uint8_t { keys, values };

// The decoder in fp64, with the cache that it has filled so far.
class DecoderPass {
 public:
  DecoderPass(const DecoderShape& shape, const Rounding& rounding);

  // Computes the positions from `first` on, given that the earlier ones have been.
  void run(const Tensors& weights, int64_t first, std::span<const int64_t> tokens);
  // One row for each of these positions.
  Matrix logits(const Tensors& weights, int64_t first, int64_t count) const;

  // A track has a row for each position: one head's keys or values, or the last hidden state.
  const std::vector<Matrix>& tracks() const { return tracks_; }
  size_t track_of(Cache cache, int64_t layer, int64_t head) const {
    return (2 * layer + static_cast<int64_t>(cache)) * shape_.kv_heads + head;
  }

 private:
  class Batch;

  DecoderShape shape_;
  Rounding rounding_;
  std::vector<Matrix> tracks_;
};

}  // namespace kg
