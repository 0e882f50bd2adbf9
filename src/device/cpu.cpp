#include "device/cpu.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "abi/kernelgate/kernel.h"
#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/memory.hpp"

namespace kg {
namespace {

void read_each_line(std::span<const std::byte> memory) {
  const volatile std::byte* bytes = memory.data();
  for (size_t at = 0; at < memory.size(); at += 64) static_cast<void>(bytes[at]);
}

class CpuDevice final : public Device {
 public:
  int32_t dlpack_type() const override { return KG_DEVICE_CPU; }
  void* stream() const override { return nullptr; }
  Params describe() const override { return {{"device", std::string("cpu")}}; }

  DeviceMemory mirror(std::byte* host, int64_t /*bytes*/) override {
    return {host, [](std::byte*) {}};
  }

  DeviceMemory allocate(int64_t bytes) override {
    const int64_t usable = round_up(bytes, page_size());
    const int64_t whole = usable + 2 * cpu_guard_bytes;
    void* region = ::mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) return nullptr;
    std::byte* start = static_cast<std::byte*>(region) + cpu_guard_bytes;
    DeviceMemory memory(start + usable - round_up(bytes, 256),
                        [region, whole](std::byte*) { ::munmap(region, whole); });
    return ::mprotect(start, usable, PROT_READ | PROT_WRITE) == 0 ? memory : nullptr;
  }

  void copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    if (to != from) std::memcpy(to, from, bytes);
  }
  void fill(std::byte* to, uint8_t value, int64_t bytes) override { std::memset(to, value, bytes); }
  void synchronize() override {}

  void warm_caches(std::span<const std::span<std::byte>> memory) override {
    static const int64_t room = last_level_cache_bytes() / 2;  // others use that cache too
    int64_t bytes = 0;
    for (const auto& part : memory) bytes += std::ssize(part);
    if (bytes > room) return;
    // A cache is slow to keep lines that it has seen only once.
    for (int pass = 0; pass < 2; ++pass) std::ranges::for_each(memory, read_each_line);
  }

  Measurement measure(const std::function<void()>& launch, const MeasureOptions& options) override {
    if (options.cold) evict_caches();
    const Stopwatch watch;
    launch();
    return {watch.seconds()};
  }

  void reset_peak_memory() override {
    ::malloc_trim(0);  // or memory freed by an earlier case would be used again unseen
    can_reset_ = ::write(clear_refs_.get(), "5", 1) == 1;
    baseline_ = resident("VmRSS:");
  }
  int64_t peak_memory(int64_t /*framework_bytes*/) override {
    return std::max<int64_t>(0, resident(can_reset_ ? "VmHWM:" : "VmRSS:") - baseline_);
  }

 private:
  // Code paged in from files, and the tensors in shared memory, are not the kernel's own use.
  int64_t resident(std::string_view field) const {
    const std::string status = status_.read();
    return kilobyte_field(status, field) - kilobyte_field(status, "RssFile:") -
           kilobyte_field(status, "RssShmem:");
  }

  void evict_caches() {
    // Twice the size, since caches do not replace lines strictly by age.
    if (evictor_.empty()) evictor_.resize(2 * last_level_cache_bytes(), std::byte{1});
    read_each_line(evictor_);
  }

  Descriptor clear_refs_{::open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC)};
  ProcFile status_{"/proc/self/status"};
  bool can_reset_ = false;
  int64_t baseline_ = 0;
  std::vector<std::byte> evictor_;
};

}  // namespace

std::unique_ptr<Device> open_cpu() { return std::make_unique<CpuDevice>(); }

int64_t last_level_cache_bytes() {
  const int64_t reported =
      std::max(::sysconf(_SC_LEVEL3_CACHE_SIZE), ::sysconf(_SC_LEVEL2_CACHE_SIZE));
  // Some processors report the whole socket's cache, of which one core reaches only a part.
  return std::clamp<int64_t>(reported, 32 << 20, 128 << 20);
}

}  // namespace kg
