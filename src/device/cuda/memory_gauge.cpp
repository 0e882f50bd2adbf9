#include "device/cuda/memory_gauge.hpp"

#include <algorithm>

namespace kg::cuda {

MemoryGauge::MemoryGauge(int device) {
  if (attribute(cudaDevAttrMemoryPoolsSupported, device) != 0) {
    KG_CUDA(cudaDeviceGetDefaultMemPool, &pool_, device);
  }
  reset();
}

void MemoryGauge::reset() {
  scratch_ = most_scratch_ = 0;
  if (pool_ == nullptr) return;
  uint64_t zero = 0;  // the one value that the mark accepts
  KG_CUDA(cudaMemPoolSetAttribute, pool_, cudaMemPoolAttrUsedMemHigh, &zero);
  pool_at_reset_ = pool_bytes(cudaMemPoolAttrUsedMemCurrent);
}

void MemoryGauge::add_scratch(int64_t bytes) {
  scratch_ += bytes;
  most_scratch_ = std::max(most_scratch_, scratch_);
}

int64_t MemoryGauge::peak() const {
  const int64_t pooled =
      pool_ == nullptr ? 0 : pool_bytes(cudaMemPoolAttrUsedMemHigh) - pool_at_reset_;
  return most_scratch_ + std::max<int64_t>(pooled, 0);
}

int64_t MemoryGauge::pool_bytes(cudaMemPoolAttr which) const {
  uint64_t bytes = 0;
  KG_CUDA(cudaMemPoolGetAttribute, pool_, which, &bytes);
  return static_cast<int64_t>(bytes);
}

}  // namespace kg::cuda
