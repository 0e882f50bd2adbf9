// Provides the Device for kernels that run on the host, with guard pages around its scratch and a
// wall clock.
#pragma once

#include "device/device.hpp"

namespace kg {

std::unique_ptr<Device> open_cpu();

// Unreadable bytes on each side of what the CPU device allocates.
constexpr int64_t cpu_guard_bytes = 1 << 20;

// The largest cache, or a generous guess where the system does not say.
int64_t last_level_cache_bytes();

}  // namespace kg
