// Captures a kernel's launches as a CUDA graph, for `"clock": "graph"`, which leaves out the gaps
// between tiny kernels.
#pragma once

#include <functional>

#include "device/cuda/runtime.hpp"

namespace kg::cuda {

// What `launch` queues on the stream, as a graph that is ready to run; none of it has run yet.
// Throws DeviceError if the calls cannot be captured.
Owned<cudaGraphExec_t> capture_graph(cudaStream_t stream, const std::function<void()>& launch);

}  // namespace kg::cuda
