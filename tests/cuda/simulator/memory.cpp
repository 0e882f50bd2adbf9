#include "memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "calls.hpp"

namespace sim {
namespace {

constexpr size_t kPage = size_t{64} << 10;  // a multiple of any host's
constexpr size_t kGuard = size_t{1} << 20;
constexpr size_t kAlignment = 256;
constexpr size_t kMostRubbish = size_t{1} << 20;  // so that huge allocations stay sparse

struct Allocation {
  char* pages;
  size_t bytes;
};

std::map<const char*, Allocation> allocations;
size_t used = 0;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

void protect(const Allocation& allocation, int access) {
  mprotect(allocation.pages, round_up(allocation.bytes, kPage), access);
}

}  // namespace

size_t total_bytes() { return setting("KERNELGATE_SIM_MEMORY", int64_t{80} << 30); }
size_t used_bytes() { return used; }

void* allocate(size_t bytes) {
  if (bytes > total_bytes() - used) return nullptr;
  const size_t span = round_up(bytes, kPage);
  void* mapping = mmap(nullptr, span + 2 * kGuard, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const Allocation allocation{static_cast<char*>(mapping) + kGuard, bytes};
  char* start = allocation.pages + span - round_up(bytes, kAlignment);
  protect(allocation, PROT_READ | PROT_WRITE);
  std::memset(start, 0xCD, std::min(bytes, kMostRubbish));
  protect(allocation, PROT_NONE);
  allocations[start] = allocation;
  used += bytes;
  return start;
}

void release(void* address) {
  const auto found = allocations.find(static_cast<char*>(address));
  require(found != allocations.end(), cudaErrorInvalidValue);
  const Allocation& allocation = found->second;
  munmap(allocation.pages - kGuard, round_up(allocation.bytes, kPage) + 2 * kGuard);
  used -= allocation.bytes;
  allocations.erase(found);
}

bool on_device(const void* address, size_t bytes) {
  const auto* first = static_cast<const char*>(address);
  const auto next = allocations.upper_bound(first);
  if (next == allocations.begin()) return false;
  const auto& [start, allocation] = *std::prev(next);
  if (first >= start + allocation.bytes) return false;
  require(first + bytes <= start + allocation.bytes, cudaErrorInvalidValue);
  return true;
}

DeviceAccess::DeviceAccess() {
  for (const auto& [start, allocation] : allocations) protect(allocation, PROT_READ | PROT_WRITE);
}

DeviceAccess::~DeviceAccess() {
  for (const auto& [start, allocation] : allocations) protect(allocation, PROT_NONE);
}

}  // namespace sim
