#include "worker/allocator.hpp"

#include <malloc.h>
#include <sys/prctl.h>

#include <utility>

#include "base/process.hpp"

namespace kg {
namespace {

constexpr int large_bytes = 64 << 10;

bool is_set_by_user() {
  return !variable("MALLOC_MMAP_THRESHOLD_").empty() ||
         !variable("MALLOC_TRIM_THRESHOLD_").empty() ||
         variable("GLIBC_TUNABLES").find("glibc.malloc") != std::string::npos;
}

void keep_blocks_below(int bytes) {
  if (is_set_by_user()) return;
  ::mallopt(M_MMAP_THRESHOLD, bytes);
  ::mallopt(M_TRIM_THRESHOLD, 2 * bytes);
}

// Only differences matter, so the older call's narrow counts may wrap.
uint32_t free_heap_bytes() {
#if __GLIBC_PREREQ(2, 33)
  return ::mallinfo2().fordblks;
#else
  return ::mallinfo().fordblks;
#endif
}

}  // namespace

void settle_allocator() { keep_blocks_below(32 << 20); }

ExactAllocation::ExactAllocation()
    : had_no_huge_pages_(::prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 0) {
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  keep_blocks_below(large_bytes);
  ::malloc_trim(0);
  for (size_t bytes = 16 << 20; bytes >= large_bytes;) {
    const uint32_t before = free_heap_bytes();
    auto plug = std::make_unique_for_overwrite<char[]>(bytes);
    if (std::cmp_greater_equal(static_cast<int32_t>(before - free_heap_bytes()), bytes)) {
      plugs_.push_back(std::move(plug));
    } else {
      bytes /= 2;
    }
  }
}

ExactAllocation::~ExactAllocation() {
  if (!had_no_huge_pages_) ::prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
  settle_allocator();
}

}  // namespace kg
