#include "device/cuda/runtime.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "device/device.hpp"

namespace kg::cuda {
namespace {

struct Outcome {
  cudaError_t status = cudaSuccess;
  std::string_view call;
};

Outcome failed_cleanup;

FindingKind finding_for(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return FindingKind::out_of_memory;
    case cudaErrorIllegalAddress:
      return FindingKind::out_of_bounds;
    case cudaErrorLaunchTimeout:
      return FindingKind::timeout;
    default:
      return FindingKind::crash;
  }
}

}  // namespace

void check(cudaError_t status, std::string_view call) {
  const Outcome earlier = std::exchange(failed_cleanup, {});
  const Outcome outcome = status == cudaSuccess ? earlier : Outcome{status, call};
  if (outcome.status == cudaSuccess) return;
  throw DeviceError(finding_for(outcome.status), fmt::format("{} returned {}: {}", outcome.call,
                                                             cudaGetErrorName(outcome.status),
                                                             cudaGetErrorString(outcome.status)));
}

void check_later(cudaError_t status, const char* call) noexcept {
  if (failed_cleanup.status == cudaSuccess) failed_cleanup = {status, call};
}

bool ran_out_of_memory(cudaError_t status) {
  if (status != cudaErrorMemoryAllocation) return false;
  // Reading the error clears it, so that a kernel which shares this runtime does not inherit it.
  return cudaGetLastError() == cudaErrorMemoryAllocation;
}

void Release::operator()(cudaStream_t stream) const noexcept {
  check_later(cudaStreamDestroy(stream), "cudaStreamDestroy");
}

void Release::operator()(cudaEvent_t event) const noexcept {
  check_later(cudaEventDestroy(event), "cudaEventDestroy");
}

void Release::operator()(cudaGraph_t graph) const noexcept {
  check_later(cudaGraphDestroy(graph), "cudaGraphDestroy");
}

void Release::operator()(cudaGraphExec_t graph) const noexcept {
  check_later(cudaGraphExecDestroy(graph), "cudaGraphExecDestroy");
}

Owned<cudaStream_t> create_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  KG_CUDA(cudaStreamCreateWithFlags, &stream, flags);
  return Owned<cudaStream_t>(stream);
}

Owned<cudaEvent_t> create_event() {
  cudaEvent_t event = nullptr;
  KG_CUDA(cudaEventCreate, &event);
  return Owned<cudaEvent_t>(event);
}

std::shared_ptr<std::byte> try_allocate(int64_t bytes) {
  void* memory = nullptr;
  // An allocation of no bytes would be null, which here means failure.
  const cudaError_t status = cudaMalloc(&memory, std::max<int64_t>(bytes, 1));
  if (ran_out_of_memory(status)) return nullptr;
  check(status, "cudaMalloc");
  return {static_cast<std::byte*>(memory),
          [](std::byte* block) { check_later(cudaFree(block), "cudaFree"); }};
}

std::shared_ptr<std::byte> allocate(int64_t bytes, std::string_view purpose) {
  if (auto memory = try_allocate(bytes)) return memory;
  throw DeviceError(FindingKind::out_of_memory,
                    fmt::format("the device has no room for {} of {} bytes", purpose, bytes));
}

std::shared_ptr<std::byte> allocate_pinned(int64_t bytes) {
  void* memory = nullptr;
  KG_CUDA(cudaHostAlloc, &memory, bytes, cudaHostAllocDefault);
  return {static_cast<std::byte*>(memory),
          [](std::byte* block) { check_later(cudaFreeHost(block), "cudaFreeHost"); }};
}

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  KG_CUDA(cudaDeviceGetAttribute, &value, which, device);
  return value;
}

}  // namespace kg::cuda
