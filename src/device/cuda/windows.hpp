// Watches a few bytes of some tensors on the card, by which the timer tells that another stream has
// written to them.
#pragma once

#include <span>
#include <vector>

#include "device/cuda/runtime.hpp"

namespace kg::cuda {

// Snapshots of a few small windows spread over some tensors. Two that differ prove that the
// tensors were written in between.
class Windows {
 public:
  enum class Moment : uint8_t { before_launch, at_stream_start, at_stream_end, at_device_idle };

  Windows();

  void aim(std::span<const std::span<std::byte>> tensors);
  // Queues a snapshot, which is there once the stream has been waited for.
  void snapshot(Moment moment, cudaStream_t stream);
  // These queue writes: of NaN, and of what a snapshot holds.
  void spoil(cudaStream_t stream) const;
  void restore(Moment moment, cudaStream_t stream) const;
  bool changed(Moment first, Moment second) const;

 private:
  std::byte* storage(Moment moment) const;

  std::shared_ptr<std::byte> snapshots_;
  std::vector<std::span<std::byte>> windows_;
  int64_t watched_bytes_ = 0;
};

}  // namespace kg::cuda
