// Maps a case's tensors into a worker, and moves them to and from the device.
#pragma once

#include <functional>

#include "base/files.hpp"
#include "worker/faults.hpp"
#include "worker/messages.hpp"

namespace kg {

// A case's buffers as a worker has them: mapped from the driver's arenas, and mirrored on the
// device.
class Buffers {
 public:
  Buffers(Device& device, const BindRequest& request, std::span<const Descriptor> arenas);

  // Where the kernel finds the tensor's first element, and all that lies up to its last.
  std::span<std::byte> data(int32_t buffer) const;

  void upload() const;
  void upload(std::span<const int32_t> buffers) const;
  void download(std::span<const int32_t> buffers) const;
  // The name of a read-only buffer whose copy on the device has changed, if one has.
  std::optional<std::string> changed_read_only(const std::function<bool(int32_t)>& among) const;
  void fill(int32_t buffer, uint8_t value) const;
  void copy(const BufferCopy& copy) const;
  uint64_t fingerprint(std::span<const int32_t> buffers) const;

 private:
  struct Buffer {
    BufferRef ref;
    std::byte* host;
    DeviceMemory device;
    std::unique_ptr<WatchedMemory> watch;
    std::shared_ptr<void> poison;
  };

  void copy_extents(const BufferRef& ref, std::byte* to, const std::byte* from) const;

  Device& device_;
  std::vector<std::shared_ptr<std::byte>> arenas_;
  std::vector<Buffer> buffers_;
};

}  // namespace kg
