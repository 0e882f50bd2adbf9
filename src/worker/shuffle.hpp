// Moves a worker's own memory, since a kernel's speed depends on the addresses and the physical
// pages that it happens to get. Where the system refuses, the memory just stays where it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace kg {

// While it lives, later allocations land elsewhere. Seed 0 gives none.
using HeapPadding = std::vector<std::unique_ptr<char[]>>;
HeapPadding pad_heap(uint64_t seed);

// Gives new physical pages to what a kernel keeps from one binding to the next, such as weights
// that a module has packed. A framework holds hundreds of megabytes that would take long to move,
// so the first binding of a series only finds out which parts are in use.
class PageRenewal {
 public:
  void before_binding(bool renews);

  struct Region {
    std::byte* start = nullptr;
    int64_t bytes = 0;
    int64_t private_bytes = 0;
    int64_t touched_bytes = 0;
  };

 private:
  void start_watching();
  void stop_watching();

  int64_t bindings_ = 0;         // of this series
  std::vector<Region> stripes_;  // while watching
  std::vector<Region> in_use_;
};

}  // namespace kg
