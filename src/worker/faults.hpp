// Catches the signals of a crashing kernel, and names the tensor that a stray access was nearest
// to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace kg {

// From here on, a worker that dies tells the driver where, and why if it knows.
void install_fault_handlers();

// While it lives, a fault within `reach` bytes of this memory is put down to it.
class WatchedMemory {
 public:
  WatchedMemory(std::string name, const std::byte* begin, const std::byte* end, int64_t reach);
  WatchedMemory(const WatchedMemory&) = delete;
  ~WatchedMemory();

  // The nearest one in reach, or null. Safe in a signal handler.
  static const WatchedMemory* near(const std::byte* address);

  const std::string name;
  const std::byte* const begin;
  const std::byte* const end;
  bool is_on_device = false;

 private:
  int64_t reach_;
  WatchedMemory* next_;
};

}  // namespace kg
