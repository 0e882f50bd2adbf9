// Allocations, copies and launches.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "calls.hpp"
#include "memory.hpp"
#include "streams.hpp"
#include "threads.hpp"

using sim::call;
using sim::require;

namespace {

// The default pool, in bytes.
std::map<void*, uint64_t> pooled;
uint64_t pool_used = 0;
uint64_t pool_high = 0;

std::map<const void*, const void*> pinned;  // from start to end

bool is_pinned(const void* address) {
  const auto next = pinned.upper_bound(address);
  return next != pinned.begin() && address < std::prev(next)->second;
}

double microseconds_for(size_t work) { return 1 + static_cast<double>(work) / 4096; }

void* allocate_or_fail(size_t bytes) {
  void* address = sim::allocate(bytes);
  require(address != nullptr, cudaErrorMemoryAllocation);
  return address;
}

void enqueue_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                  cudaStream_t stream) {
  const bool upload = !sim::on_device(from, bytes);
  const bool download = !sim::on_device(to, bytes);
  const cudaMemcpyKind actual =
      upload ? (download ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice)
             : (download ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice);
  require(kind == cudaMemcpyDefault || kind == actual, cudaErrorInvalidValue);
  // As on a card, pageable memory is staged at once, and so may be the caller's stack.
  const bool pageable = upload && !is_pinned(from);
  const std::string staged(static_cast<const char*>(from), pageable ? bytes : 0);
  sim::enqueue(stream, {[=] { std::memcpy(to, pageable ? staged.data() : from, bytes); },
                        microseconds_for(bytes)});
}

}  // namespace

void sim::launch(const Grid& grid, cudaStream_t stream, const std::function<void()>& body) {
  call("cudaLaunchKernel", [&] {
    const size_t threads = size_t{grid.threads.x} * grid.threads.y * grid.threads.z;
    const size_t blocks = size_t{grid.blocks.x} * grid.blocks.y * grid.blocks.z;
    require(threads >= 1 && threads <= 1024 && blocks >= 1 &&
                std::max(grid.blocks.y, grid.blocks.z) <= 65535 &&
                grid.dynamic_shared_bytes <= kSharedBytes,
            cudaErrorInvalidConfiguration);
    const auto run = [=] {
      if (const cudaError_t fault = run_grid(grid, body)) poison_process(fault);
    };
    enqueue(stream, {run, 2 + microseconds_for(blocks * threads)});
  });
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return call(__func__, [&] { *address = bytes == 0 ? nullptr : allocate_or_fail(bytes); });
}

cudaError_t cudaFree(void* address) {
  return call(__func__, [&] {
    if (address == nullptr) return;
    sim::synchronize_device();
    sim::release(address);
  });
}

cudaError_t cudaMallocAsync(void** address, size_t bytes, cudaStream_t /*stream*/) {
  return call(__func__, [&] {
    *address = allocate_or_fail(bytes);
    pooled[*address] = bytes;
    pool_used += bytes;
    pool_high = std::max(pool_high, pool_used);
  });
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  return call(__func__, [&] {
    const auto entry = pooled.extract(address);
    require(!entry.empty(), cudaErrorInvalidValue);
    pool_used -= entry.mapped();
    sim::enqueue(stream, {[=] { sim::release(address); }});
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int /*device*/) {
  return call(__func__, [&] { *pool = reinterpret_cast<cudaMemPool_t>(&pooled); });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr which, void* value) {
  return call(__func__, [&] {
    *static_cast<uint64_t*>(value) = which == cudaMemPoolAttrUsedMemHigh ? pool_high : pool_used;
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr which, void* value) {
  return call(__func__, [&] {
    require(which == cudaMemPoolAttrUsedMemHigh && *static_cast<uint64_t*>(value) == 0,
            cudaErrorInvalidValue);
    pool_high = 0;
  });
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] {
    *address = std::calloc(bytes, 1);
    pinned[*address] = static_cast<char*>(*address) + bytes;
  });
}

cudaError_t cudaFreeHost(void* address) {
  return call(__func__, [&] {
    sim::synchronize_device();
    pinned.erase(address);
    std::free(address);
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call(__func__, [&] { enqueue_copy(to, from, bytes, kind, stream); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return call(__func__, [&] {
    enqueue_copy(to, from, bytes, kind, nullptr);
    sim::synchronize(nullptr);
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return call(__func__, [&] {
    require(bytes == 0 || sim::on_device(to, bytes), cudaErrorInvalidValue);
    sim::enqueue(stream, {[=] { std::memset(to, value, bytes); }, microseconds_for(bytes)});
  });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}
