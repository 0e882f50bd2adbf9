#pragma once

#include <cuda_runtime_api.h>

#include "work.hpp"

namespace sim {

// Puts the task on the stream, or into the graph that the stream is capturing.
TaskPtr enqueue(cudaStream_t stream, Task task);

void synchronize(cudaStream_t stream);
void synchronize_device();

}  // namespace sim
