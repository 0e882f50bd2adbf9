// Provides the working memory of the tuned builtins.
#pragma once

#include <hwy/aligned_allocator.h>

#include <cstdint>
#include <new>

namespace kg::kernels {

// Aligned scratch that only grows, so that a kernel which keeps it allocates on its first call
// only.
class Buffer {
 public:
  // Room for `count` floats, holding anything.
  float* reserve(int64_t count) {
    if (count > capacity_) {
      auto larger = hwy::AllocateAligned<float>(count);
      if (!larger) throw std::bad_alloc();
      data_ = std::move(larger);
      capacity_ = count;
    }
    return data_.get();
  }

 private:
  hwy::AlignedFreeUniquePtr<float[]> data_;
  int64_t capacity_ = 0;
};

}  // namespace kg::kernels
