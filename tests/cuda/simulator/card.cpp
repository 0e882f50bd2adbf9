// What the simulated card says about itself, and about errors.
#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>

#include "calls.hpp"
#include "memory.hpp"

using sim::call;
using sim::require;

namespace {

constexpr int kL2Bytes = 16 << 10;

const char* exclusive_lock() { return std::getenv("KERNELGATE_SIM_EXCLUSIVE"); }

// The process keeps the lock until it ends.
bool can_have_context() {
  if (exclusive_lock() == nullptr) return true;
  static const int file = open(exclusive_lock(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  return flock(file, LOCK_EX | LOCK_NB) == 0;
}

int attribute_value(cudaDeviceAttr which) {
  switch (which) {
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate:
      return sim::kPeakMhz * 1000;
    case cudaDevAttrL2CacheSize:
    case cudaDevAttrMaxPersistingL2CacheSize:
      return kL2Bytes;
    case cudaDevAttrComputeMode:
      return exclusive_lock() != nullptr ? cudaComputeModeExclusiveProcess : cudaComputeModeDefault;
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrMultiProcessorCount:
      return 1;
    default:
      require(false, cudaErrorNotSupported);
      return 0;
  }
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  return call(__func__, [&] {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const bool exists =
        visible == nullptr || (*visible != 0 && sim::setting("CUDA_VISIBLE_DEVICES", 0) <
                                                    sim::setting("KERNELGATE_SIM_CARDS", 1));
    require(exists, cudaErrorNoDevice);
    *count = 1;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call(__func__, [&] {
    require(device == 0, cudaErrorInvalidDevice);
    require(can_have_context(), cudaErrorDevicesUnavailable);
  });
}

cudaError_t cudaGetDevice(int* device) {
  return call(__func__, [&] { *device = 0; });
}

cudaError_t cudaDriverGetVersion(int* version) {
  return call(__func__, [&] { *version = CUDART_VERSION; });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int /*device*/) {
  return call(__func__, [&] { *value = attribute_value(which); });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int /*device*/) {
  return call(__func__, [&] { std::snprintf(text, length, "simulated"); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* card, int /*device*/) {
  return call(__func__, [&] {
    *card = {};
    // The back end goes by this name to mark the report.
    const char* name = std::getenv("KERNELGATE_SIM_NAME");
    std::snprintf(card->name, sizeof(card->name), "%s", name != nullptr ? name : "simulated GPU");
    card->major = 9;
    card->totalGlobalMem = sim::total_bytes();
    card->l2CacheSize = kL2Bytes;
    card->multiProcessorCount = 1;
  });
}

// It has no cache, so these only show in a trace.
cudaError_t cudaCtxResetPersistingL2Cache() {
  return call(__func__, [] {});
}

cudaError_t cudaStreamSetAttribute(cudaStream_t /*stream*/, cudaStreamAttrID /*which*/,
                                   const cudaStreamAttrValue* /*value*/) {
  return call(__func__, [] {});
}

cudaError_t cudaGetLastError() { return sim::last_error(true); }
cudaError_t cudaPeekAtLastError() { return sim::last_error(false); }

const char* cudaGetErrorName(cudaError_t error) {
#define SIM_NAME(name) \
  if (error == (name)) return #name
  SIM_NAME(cudaSuccess);
  SIM_NAME(cudaErrorInvalidValue);
  SIM_NAME(cudaErrorMemoryAllocation);
  SIM_NAME(cudaErrorInvalidConfiguration);
  SIM_NAME(cudaErrorInsufficientDriver);
  SIM_NAME(cudaErrorNoDevice);
  SIM_NAME(cudaErrorDevicesUnavailable);
  SIM_NAME(cudaErrorInvalidResourceHandle);
  SIM_NAME(cudaErrorNotReady);
  SIM_NAME(cudaErrorIllegalAddress);
  SIM_NAME(cudaErrorLaunchFailure);
  SIM_NAME(cudaErrorStreamCaptureUnsupported);
  SIM_NAME(cudaErrorStreamCaptureInvalidated);
  SIM_NAME(cudaErrorStreamCaptureImplicit);
#undef SIM_NAME
  return "cudaErrorUnknown";
}

const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }
