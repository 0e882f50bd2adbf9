#pragma once

#include <span>
#include <vector>

#include "device/cuda/runtime.hpp"

namespace kg::cuda {

// Snapshots of a few small windows spread over a call's outputs. Two that differ prove that the
// outputs were written in between.
class OutputWatch {
 public:
  enum class Moment : uint8_t { before_launch, at_stream_start, at_stream_end, at_device_idle };

  OutputWatch();

  void aim(std::span<const std::span<const std::byte>> outputs);
  // Queues a snapshot, which is there once the stream has been waited for.
  void snapshot(Moment moment, cudaStream_t stream);
  bool changed(Moment first, Moment second) const;

 private:
  std::byte* storage(Moment moment) const;

  std::shared_ptr<std::byte> snapshots_;
  std::vector<std::span<const std::byte>> windows_;
  int64_t watched_bytes_ = 0;
};

}  // namespace kg::cuda
