#include "device/cuda/monitor.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <span>

#include "device/cuda/runtime.hpp"

namespace kg::cuda {
namespace {

// From nvml.h, which not every toolkit installs.
constexpr int kSuccess = 0;
constexpr int kSmClock = 1;
constexpr unsigned long long kPowerCap = 0x4;
constexpr unsigned long long kHardwareSlowdown = 0x8;
constexpr unsigned long long kSoftwareThermalSlowdown = 0x20;
constexpr unsigned long long kHardwareThermalSlowdown = 0x40;
constexpr unsigned long long kPowerBrake = 0x80;
constexpr unsigned long long kHeatOrPower = kPowerCap | kHardwareSlowdown |
                                            kSoftwareThermalSlowdown | kHardwareThermalSlowdown |
                                            kPowerBrake;

// A busy card is power-capped a little all the time; pairing absorbs that much.
constexpr double kThrottledBelow = 0.75;

template <typename Function>
bool find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

// nvmlProcessInfo_v2_t
struct Monitor::ProcessInfo {
  unsigned pid;
  long long bytes;  // -1 where unknown
  std::array<unsigned, 2> instances;
};

Monitor::Monitor(int device) : peak_mhz_(attribute(cudaDevAttrClockRate, device) / 1000) {
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);  // kept until the process ends
  if (nvml == nullptr) return;
  int (*initialise)() = nullptr;
  int (*read_version)(char*, unsigned) = nullptr;
  int (*find_card)(const char*, Card*) = nullptr;
  const bool complete = find(nvml, "nvmlInit_v2", initialise) &&
                        find(nvml, "nvmlSystemGetDriverVersion", read_version) &&
                        find(nvml, "nvmlDeviceGetHandleByPciBusId_v2", find_card) &&
                        find(nvml, "nvmlDeviceGetClockInfo", read_clock_) &&
                        (find(nvml, "nvmlDeviceGetCurrentClocksEventReasons", read_reasons_) ||
                         find(nvml, "nvmlDeviceGetCurrentClocksThrottleReasons", read_reasons_));
  if (!complete || initialise() != kSuccess) return;
  find(nvml, "nvmlDeviceGetComputeRunningProcesses_v3", list_processes_);

  std::array<char, 80> text{};
  if (read_version(text.data(), text.size()) == kSuccess) driver_version_ = text.data();
  // NVML numbers the cards its own way and ignores CUDA_VISIBLE_DEVICES; the bus address is common.
  KG_CUDA(cudaDeviceGetPCIBusId, text.data(), text.size(), device);
  if (find_card(text.data(), &card_) != kSuccess) card_ = nullptr;
}

std::optional<int64_t> Monitor::process_bytes() const {
  std::array<ProcessInfo, 256> processes{};
  unsigned count = processes.size();
  if (!available() || list_processes_ == nullptr ||
      list_processes_(card_, &count, processes.data()) != kSuccess)
    return std::nullopt;
  for (const ProcessInfo& process : std::span(processes).first(count)) {
    if (static_cast<pid_t>(process.pid) == getpid() && process.bytes >= 0) return process.bytes;
  }
  return std::nullopt;
}

bool Monitor::throttled() const {
  unsigned mhz = 0;
  unsigned long long reasons = 0;
  return available() && read_clock_(card_, kSmClock, &mhz) == kSuccess &&
         mhz < kThrottledBelow * peak_mhz_ && read_reasons_(card_, &reasons) == kSuccess &&
         (reasons & kHeatOrPower) != 0;
}

}  // namespace kg::cuda
