#include "worker/shuffle.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>
#include <utility>

#include "base/memory.hpp"
#include "base/random.hpp"

namespace kg {
namespace {

using Region = PageRenewal::Region;

constexpr int64_t stripe_bytes = 2 << 20;  // so that no huge page is split
// Less than this fits any cache wherever it lies, and over much more the luck evens out.
constexpr int64_t least_touched_bytes = 384 << 10;
constexpr int64_t most_renewed_bytes = 16 << 20;

// Writable, private and in small pages. Huge pages are all alike, and a copy would break them up.
std::vector<Region> private_regions() {
  std::vector<Region> regions;
  std::ifstream listing("/proc/self/smaps");
  Region region;
  for (std::string line; std::getline(listing, line);) {
    if (line.find(" rw-p ") != std::string::npos) {
      void* start = nullptr;
      void* end = nullptr;
      char dash = 0;
      std::istringstream(line) >> start >> dash >> end;
      region = {static_cast<std::byte*>(start)};
      region.bytes = static_cast<std::byte*>(end) - region.start;
    } else if (line.starts_with("Referenced:")) {
      region.touched_bytes = kilobyte_field(line, ":");
    } else if (line.starts_with("Anonymous:")) {
      region.private_bytes = kilobyte_field(line, ":");
    } else if (line.starts_with("AnonHugePages:")) {
      region.private_bytes -= kilobyte_field(line, ":");
      if (region.start != nullptr && region.private_bytes > 0) regions.push_back(region);
      region = {};
    }
  }
  return regions;
}

// A write to a page that a child shares makes a copy, which other threads cannot notice.
void copy_to_new_pages(const std::vector<Region>& regions) {
  constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, which older headers lack
  // Unlike fork(), this runs none of the handlers that libraries have registered.
  const auto child = static_cast<pid_t>(::syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child < 0) return;
  if (child == 0) {
    for (;;) ::pause();
  }
  for (const Region& region : regions) ::madvise(region.start, region.bytes, populate_for_writing);
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, __WALL);
}

}  // namespace

HeapPadding pad_heap(uint64_t seed) {
  Random random(seed);
  HeapPadding padding;
  // Blocks of each size, since allocators keep sizes apart.
  for (int64_t bytes = 16; seed != 0 && bytes <= 32 << 10; bytes *= 2) {
    for (int64_t left = random.below(4); left > 0; --left)
      padding.push_back(std::make_unique_for_overwrite<char[]>(bytes + random.below(bytes)));
  }
  return padding;
}

void PageRenewal::before_binding(bool renews) {
  if (bindings_ == 1) stop_watching();
  bindings_ = renews ? bindings_ + 1 : 0;
  if (bindings_ == 1) start_watching();
  if (bindings_ > 1 && !in_use_.empty()) copy_to_new_pages(in_use_);
}

// The system counts touched pages by region, so a harmless flag cuts large ones into stripes.
void PageRenewal::start_watching() {
  for (const Region& region : private_regions()) {
    if (region.private_bytes < stripe_bytes) continue;
    const int64_t width = round_up(region.bytes / 1024, stripe_bytes);
    for (int64_t at = width - reinterpret_cast<intptr_t>(region.start) % stripe_bytes;
         at < region.bytes; at += 2 * width)
      stripes_.push_back({region.start + at, std::min(width, region.bytes - at)});
  }
  for (const Region& stripe : stripes_) ::madvise(stripe.start, stripe.bytes, MADV_DONTDUMP);
  std::ofstream("/proc/self/clear_refs") << 1;
  // The processor marks no page whose address it still knows, and unmapping makes it forget them.
  ::munmap(
      ::mmap(nullptr, stripe_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
      stripe_bytes);
}

void PageRenewal::stop_watching() {
  std::vector<Region> regions = private_regions();
  for (const Region& stripe : std::exchange(stripes_, {}))
    ::madvise(stripe.start, stripe.bytes, MADV_DODUMP);
  std::ranges::sort(regions, std::greater<>(), &Region::touched_bytes);
  in_use_.clear();
  int64_t room = most_renewed_bytes;
  for (const Region& region : regions) {
    if (std::min(region.touched_bytes, region.private_bytes) < least_touched_bytes ||
        region.bytes > room)
      continue;
    in_use_.push_back(region);
    room -= region.bytes;
  }
}

}  // namespace kg
