#include "device/cpu.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/memory.hpp"

namespace kg {
namespace {

// New memory has no pages until it is read.
int64_t pages_read_by_warming(int64_t parts, int64_t pages_each) {
  const auto cpu = open_cpu();
  const int64_t bytes = pages_each * page_size();
  const DeviceMemory fresh = cpu->allocate(parts * bytes);
  std::vector<std::span<std::byte>> memory(parts);
  for (int64_t i = 0; i < parts; ++i) memory[i] = std::span(fresh.get() + i * bytes, bytes);
  cpu->warm_caches(memory);
  std::vector<unsigned char> resident(parts * pages_each);
  EXPECT_EQ(::mincore(fresh.get(), parts * bytes, resident.data()), 0);
  return std::ranges::count(resident, 1);
}

TEST(Cpu, WarmingReadsAllThatFitsTheCache) { EXPECT_EQ(pages_read_by_warming(3, 20), 60); }

TEST(Cpu, WarmingReadsNothingWherePartsWouldEvictEachOther) {
  EXPECT_EQ(pages_read_by_warming(3, last_level_cache_bytes() / 4 / page_size()), 0);
}

}  // namespace
}  // namespace kg
