// Wraps the CUDA runtime, so that a failed call throws and each handle has an owner.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>

namespace kg::cuda {

// Throws DeviceError, naming the call, if it failed or if an earlier clean-up did.
void check(cudaError_t status, std::string_view call);

// For destructors, which cannot throw: the next check() reports the failure.
void check_later(cudaError_t status, const char* call) noexcept;

#define KG_CUDA(function, ...) ::kg::cuda::check(function(__VA_ARGS__), #function)

// Whether an allocation failed only for lack of memory, after which the runtime is fit to go on.
bool ran_out_of_memory(cudaError_t status);

struct Release {
  void operator()(cudaStream_t stream) const noexcept;
  void operator()(cudaEvent_t event) const noexcept;
  void operator()(cudaGraph_t graph) const noexcept;
  void operator()(cudaGraphExec_t graph) const noexcept;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

Owned<cudaStream_t> create_stream(unsigned flags);
Owned<cudaEvent_t> create_event();

// Null when the device's memory has run out.
std::shared_ptr<std::byte> try_allocate(int64_t bytes);
// Throws DeviceError instead.
std::shared_ptr<std::byte> allocate(int64_t bytes, std::string_view purpose);
// Page-locked host memory, the only kind that a stream can copy to without stalling the host.
std::shared_ptr<std::byte> allocate_pinned(int64_t bytes);

int attribute(cudaDeviceAttr which, int device);

}  // namespace kg::cuda
