// The CUDA back end: a plug-in that only workers load, so that kernelgate itself needs no driver.
#include <fmt/format.h>

#include "abi/kernelgate/kernel.h"
#include "device/cuda/memory_gauge.hpp"
#include "device/cuda/monitor.hpp"
#include "device/cuda/runtime.hpp"
#include "device/cuda/timer.hpp"
#include "device/device.hpp"

namespace kg::cuda {
namespace {

// 13000 is "13.0".
std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

// The driver of the run lets a worker see only the card that it is to use, or that card first.
constexpr int kCard = 0;

void select_device() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorStubLibrary || status == cudaErrorInsufficientDriver) {
    throw DeviceUnavailable(fmt::format("there is no NVIDIA driver for CUDA {} ({})",
                                        version_text(CUDART_VERSION), cudaGetErrorName(status)));
  }
  if (status == cudaErrorNoDevice) {
    throw DeviceUnavailable(
        "the machine has no such card, or CUDA_VISIBLE_DEVICES hides it (cudaErrorNoDevice)");
  }
  check(status, "cudaGetDeviceCount");
  KG_CUDA(cudaSetDevice, kCard);
}

class CudaDevice final : public Device {
 public:
  int32_t dlpack_type() const override { return KG_DEVICE_CUDA; }
  void* stream() const override { return stream_.get(); }
  Params describe() const override;

  DeviceMemory mirror(std::byte* /*host*/, int64_t bytes) override {
    timer_.start_case();  // only a new case brings new tensors
    return cuda::allocate(bytes, "a tensor");
  }

  DeviceMemory allocate(int64_t bytes) override {
    DeviceMemory memory = try_allocate(bytes);
    if (!memory) return nullptr;
    gauge_->add_scratch(bytes);
    return {memory.get(), [memory, bytes, gauge = gauge_](auto*) { gauge->add_scratch(-bytes); }};
  }

  void copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    if (bytes == 0) return;
    KG_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, transfers_.get());
    KG_CUDA(cudaStreamSynchronize, transfers_.get());
  }

  void fill(std::byte* to, uint8_t value, int64_t bytes) override {
    if (bytes == 0) return;
    KG_CUDA(cudaMemsetAsync, to, value, bytes, transfers_.get());
    KG_CUDA(cudaStreamSynchronize, transfers_.get());
  }

  void synchronize() override { check(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

  Measurement measure(const std::function<void()>& launch, const MeasureOptions& options) override {
    Measurement measurement = timer_.measure(launch, options);
    measurement.throttled = monitor_.throttled();
    return measurement;
  }

  void reset_peak_memory() override { gauge_->reset(); }
  int64_t peak_memory(int64_t framework_bytes) override { return gauge_->peak(framework_bytes); }

 private:
  // Synchronises with the default stream, so a kernel that launches there is still timed in full.
  Owned<cudaStream_t> stream_ = create_stream(cudaStreamDefault);
  // Independent of it, so the harness can copy and fill while the kernel's is held or captured.
  Owned<cudaStream_t> transfers_ = create_stream(cudaStreamNonBlocking);
  Timer timer_{kCard, stream_.get()};
  Monitor monitor_{kCard};
  std::shared_ptr<MemoryGauge> gauge_ = std::make_shared<MemoryGauge>(kCard, monitor_);
};

Params CudaDevice::describe() const {
  cudaDeviceProp card{};
  KG_CUDA(cudaGetDeviceProperties, &card, kCard);
  int driver = 0;
  KG_CUDA(cudaDriverGetVersion, &driver);
  const std::string name = card.name;
  Params facts{
      {"device", std::string("cuda")},
      {"cuda_arch", fmt::format("sm_{}{}", card.major, card.minor)},
      {"cuda_driver", version_text(driver)},
      {"cuda_runtime", version_text(CUDART_VERSION)},
      {"gpu", name},
      {"gpu_memory_bytes", static_cast<int64_t>(card.totalGlobalMem)},
      {"gpu_l2_bytes", int64_t{card.l2CacheSize}},
      {"gpu_multiprocessors", int64_t{card.multiProcessorCount}},
      {"gpu_clock_mhz", int64_t{monitor_.peak_mhz()}},
      {"gpu_memory_clock_mhz", int64_t{attribute(cudaDevAttrMemoryClockRate, kCard) / 1000}},
      {"gpu_throttling_watched", monitor_.available()},
      {"gpu_process_memory_watched", monitor_.process_bytes().has_value()},
  };
  if (!monitor_.driver_version().empty()) facts["gpu_driver"] = monitor_.driver_version();
  if (attribute(cudaDevAttrComputeMode, kCard) != cudaComputeModeDefault)
    facts["gpu_exclusive"] = true;
  if (name.starts_with("simulated")) facts["simulated"] = true;
  return facts;
}

}  // namespace
}  // namespace kg::cuda

KG_EXPORT kg::Device* kg_open_cuda_device() {
  try {
    kg::cuda::select_device();
    return new kg::cuda::CudaDevice();
  } catch (const kg::DeviceError& error) {
    throw kg::DeviceUnavailable(error.what());
  }
}
