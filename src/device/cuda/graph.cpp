#include "device/cuda/graph.hpp"

#include <fmt/format.h>

#include <exception>

#include "device/device.hpp"

namespace kg::cuda {
namespace {

void check_capture(cudaError_t status) {
  if (status == cudaErrorStreamCaptureUnjoined) {
    throw DeviceError(FindingKind::untimed_work,
                      "the kernel forks work to another stream and does not join it back");
  }
  if (status >= cudaErrorStreamCaptureUnsupported && status <= cudaErrorCapturedEvent) {
    throw DeviceError(
        FindingKind::kernel_error,
        fmt::format("the kernel cannot be captured in a graph ({}): it may not "
                    "synchronise or use the default stream under \"clock\": \"graph\"",
                    cudaGetErrorName(status)));
  }
  check(status, "cudaStreamEndCapture");
}

}  // namespace

Owned<cudaGraphExec_t> capture_graph(cudaStream_t stream, const std::function<void()>& launch) {
  // Relaxed, because a framework's allocator may have to call cudaMalloc on the way.
  KG_CUDA(cudaStreamBeginCapture, stream, cudaStreamCaptureModeRelaxed);
  std::exception_ptr failure;
  try {
    launch();
  } catch (...) {
    failure = std::current_exception();  // the capture has to end whatever happens
  }
  cudaGraph_t captured = nullptr;
  check_capture(cudaStreamEndCapture(stream, &captured));
  const Owned<cudaGraph_t> graph(captured);
  if (failure) std::rethrow_exception(failure);

  cudaGraphExec_t instance = nullptr;
  KG_CUDA(cudaGraphInstantiateWithFlags, &instance, graph.get(), 0);
  Owned<cudaGraphExec_t> runnable(instance);
  // Otherwise the first launch would upload it, on the clock.
  KG_CUDA(cudaGraphUpload, runnable.get(), stream);
  return runnable;
}

}  // namespace kg::cuda
