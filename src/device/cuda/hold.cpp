#include "device/cuda/hold.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "device/cuda/runtime.hpp"

namespace kg::cuda {

constexpr std::chrono::milliseconds kLongestHold{100};

struct StreamHold::Latch {
  std::mutex mutex;
  std::condition_variable changed;
  bool released = false;
  bool expired = false;
};

StreamHold::StreamHold(cudaStream_t stream) : latch_(std::make_shared<Latch>()) {
  // The runtime's thread may get to the latch after this object has gone, so it owns a share.
  auto* share = new std::shared_ptr<Latch>(latch_);
  const cudaError_t status = cudaLaunchHostFunc(stream, wait_for_release, share);
  if (status != cudaSuccess) delete share;
  check(status, "cudaLaunchHostFunc");
}

bool StreamHold::release() {
  const std::lock_guard lock(latch_->mutex);
  latch_->released = true;
  latch_->changed.notify_one();
  return !latch_->expired;
}

void StreamHold::wait_for_release(void* latch) {
  const std::unique_ptr<std::shared_ptr<Latch>> share(static_cast<std::shared_ptr<Latch>*>(latch));
  Latch& state = **share;
  std::unique_lock lock(state.mutex);
  state.expired = !state.changed.wait_for(lock, kLongestHold, [&] { return state.released; });
}

}  // namespace kg::cuda
