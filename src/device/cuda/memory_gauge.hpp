#pragma once

#include "device/cuda/runtime.hpp"

namespace kg::cuda {

// Peak device memory, as the larger of two lower bounds: what is known exactly (scratch that the
// harness handed out, and the default pool's high-water mark), and the deepest drop in the whole
// device's free memory that sample() saw.
class MemoryGauge {
 public:
  explicit MemoryGauge(int device);

  void reset();
  // Counts `bytes` more of scratch, or fewer if negative.
  void add_scratch(int64_t bytes);
  void sample();
  int64_t peak();

 private:
  int64_t pool_bytes(cudaMemPoolAttr which) const;

  cudaMemPool_t pool_ = nullptr;  // null on a device without pools
  int64_t pool_at_reset_ = 0;
  int64_t scratch_ = 0;  // since the reset
  int64_t most_scratch_ = 0;
  int64_t free_at_reset_ = 0;
  int64_t least_free_ = 0;
};

}  // namespace kg::cuda
