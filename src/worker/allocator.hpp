// Puts the C library's allocator into a known state. What it does with a large block depends on
// every block before it. That would make a kernel's time and peak memory depend on earlier cases in
// its worker.
#pragma once

#include <memory>
#include <vector>

namespace kg {

// Puts it in the state that it reaches in a long-running program: blocks of up to 32 MiB are kept
// for reuse. A user's own settings stand.
void settle_allocator();

// While it lives, each large block gets pages of its own and gives them back when it is freed, so
// the process holds just what the kernel does. That is slow. The allocator is left settled.
class ExactAllocation {
 public:
  ExactAllocation();
  ExactAllocation(const ExactAllocation&) = delete;
  ~ExactAllocation();

 private:
  bool had_no_huge_pages_;
  std::vector<std::unique_ptr<char[]>> plugs_;  // in the heap's holes, which would be used first
};

}  // namespace kg
