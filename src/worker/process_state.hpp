// Reads the parts of a worker's state that are compared before and after a case, to find leaks and
// changed floating-point modes.
#pragma once

#include <cstdint>
#include <tuple>

namespace kg {

// What a kernel can leave behind in its process, for the next one to meet.
struct ProcessState {
  int32_t rounding = 0;  // a code for the mode
  bool flushes = false;  // subnormal numbers to zero
  int32_t traps = 0;     // a code for the floating-point exceptions that raise a signal
  int64_t timers = 0;
  int64_t threads = 0;
  int64_t free_descriptor = 0;  // the lowest, which rises as descriptors are left open
  int64_t private_bytes = 0;

  auto fields() {
    return std::tie(rounding, flushes, traps, timers, threads, free_descriptor, private_bytes);
  }
};

// Of this process and thread. Timers are half of the few microseconds that it takes.
ProcessState current_process_state(bool with_timers);

}  // namespace kg
