// A grid of device threads on one host thread. Each is a fiber that runs until its next barrier.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <functional>

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace sim {

constexpr int kWarp = 32;
constexpr size_t kSharedBytes = size_t{48} * 1024;

struct Grid {
  dim3 blocks, threads;
  size_t dynamic_shared_bytes = 0;
};

// Queues a kernel; `body` is what each of its threads does.
void launch(const Grid& grid, cudaStream_t stream, const std::function<void()>& body);

// Runs one now, and returns its fault if it has one. Blocks and warps take their turns in an order
// that is seeded but differs from one launch to the next, so that races show.
cudaError_t run_grid(const Grid& grid, const std::function<void()>& body);

// For device code.
using LaneValues = std::array<uint64_t, kWarp>;
void meet_block();
// Waits for the lanes in `mask`, and returns what each one brought.
const LaneValues& meet_warp(unsigned mask, uint64_t value);
void* dynamic_shared_memory();

}  // namespace sim
