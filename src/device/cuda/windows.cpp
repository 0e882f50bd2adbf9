#include "device/cuda/windows.hpp"

#include <algorithm>
#include <cstring>

namespace kg::cuda {
namespace {

constexpr int64_t kMoments = 4;
constexpr int64_t kWindows = 8;
constexpr int64_t kWindowBytes = 512;

// The window that holds byte `position` of the tensors laid end to end.
std::span<std::byte> window_at(std::span<const std::span<std::byte>> tensors, int64_t position) {
  for (const auto tensor : tensors) {
    const int64_t size = std::ssize(tensor);
    if (position < size) {
      const int64_t length = std::min(size, kWindowBytes);
      return tensor.subspan(std::min(position, size - length), length);
    }
    position -= size;
  }
  return {};
}

}  // namespace

Windows::Windows() : snapshots_(allocate_pinned(kMoments * kWindows * kWindowBytes)) {}

void Windows::aim(std::span<const std::span<std::byte>> tensors) {
  int64_t total = 0;
  for (const auto tensor : tensors) total += std::ssize(tensor);
  windows_.clear();
  watched_bytes_ = 0;
  // Last bytes first: a snapshot that races a kernel is likeliest to find them unwritten.
  for (int64_t i = kWindows - 1; i >= 0 && total > 0; --i) {
    const auto window = window_at(tensors, (total - 1) * i / (kWindows - 1));
    if (!windows_.empty() && windows_.back().data() == window.data()) continue;
    windows_.push_back(window);
    watched_bytes_ += std::ssize(window);
  }
}

void Windows::snapshot(Moment moment, cudaStream_t stream) {
  std::byte* to = storage(moment);
  for (const auto window : windows_) {
    KG_CUDA(cudaMemcpyAsync, to, window.data(), window.size(), cudaMemcpyDeviceToHost, stream);
    to += window.size();
  }
}

void Windows::spoil(cudaStream_t stream) const {
  for (const auto window : windows_) {
    KG_CUDA(cudaMemsetAsync, window.data(), 0xFF, window.size(), stream);
  }
}

void Windows::restore(Moment moment, cudaStream_t stream) const {
  const std::byte* from = storage(moment);
  for (const auto window : windows_) {
    KG_CUDA(cudaMemcpyAsync, window.data(), from, window.size(), cudaMemcpyHostToDevice, stream);
    from += window.size();
  }
}

bool Windows::changed(Moment first, Moment second) const {
  return std::memcmp(storage(first), storage(second), watched_bytes_) != 0;
}

std::byte* Windows::storage(Moment moment) const {
  return snapshots_.get() + static_cast<int64_t>(moment) * kWindows * kWindowBytes;
}

}  // namespace kg::cuda
