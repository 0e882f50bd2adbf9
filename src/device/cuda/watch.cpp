#include "device/cuda/watch.hpp"

#include <algorithm>
#include <cstring>

namespace kg::cuda {
namespace {

constexpr int64_t kMoments = 4;
constexpr int64_t kWindows = 8;
constexpr int64_t kWindowBytes = 512;

// The window that holds byte `position` of the outputs laid end to end.
std::span<const std::byte> window_at(std::span<const std::span<const std::byte>> outputs,
                                     int64_t position) {
  for (const auto output : outputs) {
    const int64_t size = std::ssize(output);
    if (position < size) {
      const int64_t length = std::min(size, kWindowBytes);
      return output.subspan(std::min(position, size - length), length);
    }
    position -= size;
  }
  return {};
}

}  // namespace

OutputWatch::OutputWatch() : snapshots_(allocate_pinned(kMoments * kWindows * kWindowBytes)) {}

void OutputWatch::aim(std::span<const std::span<const std::byte>> outputs) {
  int64_t total = 0;
  for (const auto output : outputs) total += std::ssize(output);
  windows_.clear();
  watched_bytes_ = 0;
  // Last bytes first: a snapshot that races a kernel is likeliest to find them unwritten.
  for (int64_t i = kWindows - 1; i >= 0 && total > 0; --i) {
    const auto window = window_at(outputs, (total - 1) * i / (kWindows - 1));
    if (!windows_.empty() && windows_.back().data() == window.data()) continue;
    windows_.push_back(window);
    watched_bytes_ += std::ssize(window);
  }
}

void OutputWatch::snapshot(Moment moment, cudaStream_t stream) {
  std::byte* to = storage(moment);
  for (const auto window : windows_) {
    KG_CUDA(cudaMemcpyAsync, to, window.data(), window.size(), cudaMemcpyDeviceToHost, stream);
    to += window.size();
  }
}

bool OutputWatch::changed(Moment first, Moment second) const {
  return std::memcmp(storage(first), storage(second), watched_bytes_) != 0;
}

std::byte* OutputWatch::storage(Moment moment) const {
  return snapshots_.get() + static_cast<int64_t>(moment) * kWindows * kWindowBytes;
}

}  // namespace kg::cuda
