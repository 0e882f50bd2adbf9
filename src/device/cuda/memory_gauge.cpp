#include "device/cuda/memory_gauge.hpp"

#include <algorithm>
#include <utility>

namespace kg::cuda {

// Allocators reserve this much more than they hand out.
constexpr int64_t kReserveBytes = 32 << 20;

MemoryGauge::MemoryGauge(int device, Monitor monitor) : monitor_(std::move(monitor)) {
  if (attribute(cudaDevAttrMemoryPoolsSupported, device) != 0) {
    KG_CUDA(cudaDeviceGetDefaultMemPool, &pool_, device);
  }
  reset();
}

void MemoryGauge::reset() {
  scratch_ = most_scratch_ = 0;
  held_at_reset_ = monitor_.process_bytes();
  if (pool_ == nullptr) return;
  uint64_t zero = 0;  // the one value that the mark accepts
  KG_CUDA(cudaMemPoolSetAttribute, pool_, cudaMemPoolAttrUsedMemHigh, &zero);
  pool_at_reset_ = pool_bytes(cudaMemPoolAttrUsedMemCurrent);
}

void MemoryGauge::add_scratch(int64_t bytes) {
  scratch_ += bytes;
  most_scratch_ = std::max(most_scratch_, scratch_);
}

int64_t MemoryGauge::peak(int64_t framework_bytes) const {
  const int64_t pooled =
      pool_ == nullptr ? 0 : pool_bytes(cudaMemPoolAttrUsedMemHigh) - pool_at_reset_;
  const int64_t counted = most_scratch_ + std::max<int64_t>(pooled, 0) + framework_bytes;
  // A plain cudaMalloc shows only here: if it is large, is still held, and NVML knows this process.
  const std::optional<int64_t> held = monitor_.process_bytes();
  const int64_t growth = held && held_at_reset_ ? *held - *held_at_reset_ : 0;
  return growth > counted + kReserveBytes ? growth : counted;
}

int64_t MemoryGauge::pool_bytes(cudaMemPoolAttr which) const {
  uint64_t bytes = 0;
  KG_CUDA(cudaMemPoolGetAttribute, pool_, which, &bytes);
  return static_cast<int64_t>(bytes);
}

}  // namespace kg::cuda
