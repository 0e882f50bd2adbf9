// Describes one arrangement of a kernel and its tensors in memory. Timing goes through many, so
// that no side is judged by the luck of one.
#pragma once

#include <cstdint>

namespace kg {

// Where a kernel and its tensors lie in memory, which can change its speed by a quarter. The
// default is in the worker that cases share, with each tensor against its guard.
struct Placement {
  // Unless 0, it moves the stack, the heap and each tensor, and all get new pages. A kernel that
  // starts quickly then has a worker of its own.
  uint64_t seed = 0;
  bool measures_memory = false;  // its first run is for that, and not for time

  bool is_shuffled() const { return seed != 0; }
};

}  // namespace kg
