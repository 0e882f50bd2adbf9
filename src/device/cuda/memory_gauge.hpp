// Measures `peak_bytes` for a kernel on a card.
#pragma once

#include "device/cuda/monitor.hpp"
#include "device/cuda/runtime.hpp"

namespace kg::cuda {

// This process's peak of device memory. The harness's scratch, the default pool and PyTorch's
// allocator are counted exactly. Anything else shows only while it is held, and in large blocks.
// What a kernel allocates once for its whole process cannot be told from loaded code, and is left
// out. The device's free memory would count other processes too.
class MemoryGauge {
 public:
  MemoryGauge(int device, Monitor monitor);

  void reset();
  // Counts `bytes` more of scratch, or fewer if negative.
  void add_scratch(int64_t bytes);
  int64_t peak(int64_t framework_bytes) const;

 private:
  int64_t pool_bytes(cudaMemPoolAttr which) const;

  Monitor monitor_;
  std::optional<int64_t> held_at_reset_;
  cudaMemPool_t pool_ = nullptr;  // null on a device without pools
  int64_t pool_at_reset_ = 0;
  int64_t scratch_ = 0;  // since the reset
  int64_t most_scratch_ = 0;
};

}  // namespace kg::cuda
