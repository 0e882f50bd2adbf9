// Defines what a worker needs of the CPU or of a card: memory, copies, a clock and a gauge of peak
// memory.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/params.hpp"
#include "model/finding.hpp"

namespace kg {

// A byte range of a buffer.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
};

// A device call failed, perhaps through an earlier fault of the kernel.
class DeviceError : public std::runtime_error {
 public:
  DeviceError(FindingKind kind, const std::string& message)
      : std::runtime_error(message), kind(kind) {}

  FindingKind kind;  // the finding that it becomes; the worker is replaced afterwards
};

// The machine has no such device; the message says why.
class DeviceUnavailable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Memory as kernels see it, aligned to 256 bytes.
using DeviceMemory = std::shared_ptr<std::byte>;

struct MeasureOptions {
  std::string clock;  // "wall", "device" or "graph"
  bool cold = false;  // evict the caches first
  // Device memory that the calls write. A device with streams watches it for untimed work.
  std::vector<std::span<std::byte>> outputs;
  // Floating inputs, apart from `outputs`, that such a device may spoil until the stream reaches
  // the calls, as if the kernel before them had only just finished.
  std::vector<std::span<std::byte>> late_inputs;
  bool only_watches = false;  // nobody will use the time
};

struct Measurement {
  double seconds = 0;
  bool throttled = false;  // the sample should be thrown away
  // The calls waited for their stream, or were more than it can queue, so the time is of no use.
  bool unheld = false;
  std::string untimed_work;  // evidence of work that the clock did not see, if there is any
};

// Where kernels run. Only workers make one. Copies and fills are complete when they return, and
// every method may throw DeviceError.
class Device {
 public:
  virtual ~Device() = default;

  virtual int32_t dlpack_type() const = 0;
  virtual void* stream() const = 0;
  // Facts for the report's environment, such as the card and its driver.
  virtual Params describe() const = 0;

  // The device's counterpart of host memory, with undefined contents. The CPU returns `host`
  // itself, and copying a range onto itself does nothing.
  virtual DeviceMemory mirror(std::byte* host, int64_t bytes) = 0;
  // Scratch, behind guard pages where the device has them; null when memory has run out.
  virtual DeviceMemory allocate(int64_t bytes) = 0;
  // Between any two of host and device memory.
  virtual void copy(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  virtual void fill(std::byte* to, uint8_t value, int64_t bytes) = 0;

  // Waits for all work on the device.
  virtual void synchronize() = 0;
  // Brings memory into the caches, if it fits and the device can.
  virtual void warm_caches(std::span<const std::span<std::byte>> /*memory*/) {}
  // Times the calls that `launch` makes and waits for them. It runs `launch` exactly once.
  virtual Measurement measure(const std::function<void()>& launch,
                              const MeasureOptions& options) = 0;

  // The most memory in use since the reset, beyond what was in use then.
  virtual void reset_peak_memory() = 0;
  // `framework_bytes` is what a framework's own allocator says that it has handed out.
  virtual int64_t peak_memory(int64_t framework_bytes) = 0;
};

}  // namespace kg
