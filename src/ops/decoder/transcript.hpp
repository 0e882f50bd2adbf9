// Holds the truth and the budgets for a decoder's caches and logits, and extends them as tokens are
// generated.
#pragma once

#include "ops/decoder/pass.hpp"

namespace kg {

// One vector as it should be, and the error that a right kernel may make in any element of it.
struct TrueVector {
  std::vector<double> values;
  double allowed = 0;
};

// What a decoder should compute for a run of tokens. No formula bounds the error after many layers
// of a trained model, so further passes imitate the rounding that the case allows, and their
// distance from the exact one sets the budget.
class Transcript {
 public:
  explicit Transcript(const Problem& problem);

  // Makes it hold for these tokens, computing only the positions that it does not hold yet.
  void follow(const Tensors& weights, std::span<const int64_t> tokens);

  TrueVector slot(Cache cache, int64_t layer, int64_t head, int64_t position) const;
  std::vector<TrueVector> logits(const Tensors& weights, int64_t first, int64_t count) const;

  int64_t bytes() const;

 private:
  double typical_error(size_t track, int64_t position) const;

  int64_t prompt_len_;
  std::vector<int64_t> tokens_;
  DecoderPass exact_;
  std::vector<DecoderPass> rounded_;
  // By track and position: the rounded passes' largest error, and the running sum of its squares.
  Matrix errors_;
  Matrix squares_;
};

}  // namespace kg
