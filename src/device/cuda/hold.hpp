// Stalls a stream while a sample is queued, so that the device's clock leaves out launch latency.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

namespace kg::cuda {

// Keeps a stream from starting what is queued next, so that the device finds all of it waiting
// and the host's time to launch it stays off the clock. A launcher that waits for the stream would
// wait for ever, so a hold expires by itself after a moment.
class StreamHold {
 public:
  explicit StreamHold(cudaStream_t stream);
  StreamHold(const StreamHold&) = delete;
  StreamHold& operator=(const StreamHold&) = delete;
  ~StreamHold() { release(); }

  // Lets the stream go. True if it was held until now; false if the hold had expired.
  bool release();

 private:
  struct Latch;
  static void CUDART_CB wait_for_release(void* latch);

  std::shared_ptr<Latch> latch_;
};

}  // namespace kg::cuda
