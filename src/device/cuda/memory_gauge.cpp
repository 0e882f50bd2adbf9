#include "device/cuda/memory_gauge.hpp"

#include <algorithm>

namespace kg::cuda {
namespace {

int64_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  KG_CUDA(cudaMemGetInfo, &free, &total);
  return static_cast<int64_t>(free);
}

}  // namespace

MemoryGauge::MemoryGauge(int device) {
  if (attribute(cudaDevAttrMemoryPoolsSupported, device) != 0) {
    KG_CUDA(cudaDeviceGetDefaultMemPool, &pool_, device);
  }
  reset();
}

void MemoryGauge::reset() {
  scratch_ = most_scratch_ = 0;
  free_at_reset_ = least_free_ = free_bytes();
  if (pool_ == nullptr) return;
  uint64_t zero = 0;  // the one value that the mark accepts
  KG_CUDA(cudaMemPoolSetAttribute, pool_, cudaMemPoolAttrUsedMemHigh, &zero);
  pool_at_reset_ = pool_bytes(cudaMemPoolAttrUsedMemCurrent);
}

void MemoryGauge::add_scratch(int64_t bytes) {
  scratch_ += bytes;
  most_scratch_ = std::max(most_scratch_, scratch_);
}

void MemoryGauge::sample() { least_free_ = std::min(least_free_, free_bytes()); }

int64_t MemoryGauge::peak() {
  sample();
  const int64_t pooled =
      pool_ == nullptr ? 0 : pool_bytes(cudaMemPoolAttrUsedMemHigh) - pool_at_reset_;
  return std::max(most_scratch_ + std::max<int64_t>(pooled, 0), free_at_reset_ - least_free_);
}

int64_t MemoryGauge::pool_bytes(cudaMemPoolAttr which) const {
  uint64_t bytes = 0;
  KG_CUDA(cudaMemPoolGetAttribute, pool_, which, &bytes);
  return static_cast<int64_t>(bytes);
}

}  // namespace kg::cuda
