#pragma once

#include "device/cuda/runtime.hpp"

namespace kg::cuda {

// This process's peak of device memory: the scratch that the harness has handed out, and the
// default pool's high-water mark. The device's free memory would count other processes, and loaded
// code.
class MemoryGauge {
 public:
  explicit MemoryGauge(int device);

  void reset();
  // Counts `bytes` more of scratch, or fewer if negative.
  void add_scratch(int64_t bytes);
  int64_t peak() const;

 private:
  int64_t pool_bytes(cudaMemPoolAttr which) const;

  cudaMemPool_t pool_ = nullptr;  // null on a device without pools
  int64_t pool_at_reset_ = 0;
  int64_t scratch_ = 0;  // since the reset
  int64_t most_scratch_ = 0;
};

}  // namespace kg::cuda
