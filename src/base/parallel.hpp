// Spreads the driver's own loops, such as fills and references, over the cores. Kernels do not use
// it.
#pragma once

#include <cstdint>
#include <functional>

namespace kg {

// The cores this process may use: its affinity mask, capped by its container's CPU quota.
int available_cores();

// Calls body(begin, end) on consecutive ranges of `grain` items that cover [0, count). The ranges
// do not depend on the number of threads. Idle threads sleep; the first exception is rethrown.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

}  // namespace kg
