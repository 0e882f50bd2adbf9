// Device memory: mapped with no access, except while the device is at work.
#pragma once

#include <cstddef>

namespace sim {

// Its contents are rubbish, and it ends close to an inaccessible region. Null when memory is out.
void* allocate(size_t bytes);
void release(void* address);

size_t total_bytes();
size_t used_bytes();

// Whether the range is device memory. Throws if it starts in an allocation and runs out of it.
bool on_device(const void* address, size_t bytes);

// While it lives, device memory can be read and written.
struct DeviceAccess {
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

}  // namespace sim
