// Declares the inner loops of the streaming transport builtins, which work out distances as they go
// and never store all pairs.
#pragma once

#include <cstdint>

namespace kg::kernels {

// Some points of one cloud against all of the other. Both are row-major.
template <class T>
struct Stream {
  const T* points;
  int64_t count;
  const T* others;
  int64_t other_count;
  int64_t d;
  T inverse_epsilon;
  const T* other_bias;
};

// The vector loops of the streaming back end. Each lane follows one point, so a point's result does
// not depend on how the points are shared among threads.
template <class T>
struct StreamLoops {
  int64_t tile_points;  // `count` is best a multiple of this
  void (*log_sums)(const Stream<T>& stream, T* out);
  // As Pulls, but without the points' own factors.
  void (*pulls)(const Stream<T>& stream, const T* own_bias, const T* other_factor, T* mass,
                T* pull);
};

// The best that this processor runs.
template <class T>
const StreamLoops<T>& stream_loops();

}  // namespace kg::kernels
