#include "worker/buffers.hpp"

#include <sys/mman.h>

#include <cstring>

#include "base/error.hpp"
#include "worker/address_sanitizer.hpp"

namespace kg {
namespace {

[[noreturn]] void cannot_map() {
  throw DeviceError(FindingKind::out_of_memory, system_error("cannot map the tensors").what());
}

// Maps the pages now, so that no call pays for their faults. Older systems refuse, harmlessly.
void populate(std::byte* start, const BufferRef& ref) {
  constexpr int populate_for_reading = 22;  // MADV_POPULATE_READ, which older headers lack
  for (const Extent& extent : ref.extents) {
    ::madvise(start + extent.begin, extent.end - extent.begin, populate_for_reading);
  }
}

// Mirrors the tensor without its slack, and cuts the extents to match.
DeviceMemory mirror_exactly(Device& device, std::byte* host, BufferRef& ref) {
  const Extent kept{ref.data.begin / 256 * 256, ref.data.end};
  for (Extent& extent : ref.extents) {
    extent = {std::clamp(extent.begin, kept.begin, kept.end),
              std::clamp(extent.end, kept.begin, kept.end)};
  }
  DeviceMemory memory = device.mirror(host + kept.begin, kept.end - kept.begin);
  return {memory, memory.get() - kept.begin};
}

}  // namespace

Buffers::Buffers(Device& device, const BindRequest& request, std::span<const Descriptor> arenas)
    : device_(device) {
  for (size_t i = 0; i < request.arena_bytes.size(); ++i) {
    const int64_t bytes = request.arena_bytes[i];
    void* start = ::mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, arenas[i].get(), 0);
    if (start == MAP_FAILED) cannot_map();
    arenas_.emplace_back(static_cast<std::byte*>(start),
                         [bytes](std::byte* at) { ::munmap(at, bytes); });
  }
  for (BufferRef ref : request.buffers) {
    std::byte* host = arenas_.at(ref.arena).get() + ref.offset;
    if (::mprotect(host, ref.bytes, ref.read_only ? PROT_READ : PROT_READ | PROT_WRITE) != 0)
      cannot_map();
    populate(host, ref);
    const DeviceMemory mirrored = ref.host_only      ? DeviceMemory(DeviceMemory(), host)
                                  : request.is_exact ? mirror_exactly(device, host, ref)
                                                     : device.mirror(host, ref.bytes);
    auto watch =
        std::make_unique<WatchedMemory>(ref.name, mirrored.get() + ref.data.begin,
                                        mirrored.get() + ref.data.end, guard_bytes(ref.bytes));
    watch->is_on_device = mirrored.get() != host;
    const bool is_poisoned = request.is_exact && !watch->is_on_device;
    buffers_.push_back({ref, host, mirrored, std::move(watch)});
    if (is_poisoned) buffers_.back().poison = poison_around(data(std::ssize(buffers_) - 1));
  }
}

std::span<std::byte> Buffers::data(int32_t buffer) const {
  const Buffer& one = buffers_.at(buffer);
  return {one.device.get() + one.ref.data.begin, one.device.get() + one.ref.data.end};
}

void Buffers::copy_extents(const BufferRef& ref, std::byte* to, const std::byte* from) const {
  if (to == from) return;
  for (const Extent& extent : ref.extents)
    device_.copy(to + extent.begin, from + extent.begin, extent.end - extent.begin);
}

void Buffers::upload() const {
  for (const Buffer& one : buffers_) copy_extents(one.ref, one.device.get(), one.host);
}

void Buffers::upload(std::span<const int32_t> buffers) const {
  for (const int32_t index : buffers) {
    const Buffer& one = buffers_.at(index);
    copy_extents(one.ref, one.device.get(), one.host);
  }
}

void Buffers::download(std::span<const int32_t> buffers) const {
  for (const int32_t index : buffers) {
    const Buffer& one = buffers_.at(index);
    copy_extents(one.ref, one.host, one.device.get());
  }
}

std::optional<std::string> Buffers::changed_read_only(
    const std::function<bool(int32_t)>& among) const {
  constexpr int64_t piece = 4 << 20;
  std::vector<std::byte> seen;
  for (int32_t index = 0; index < std::ssize(buffers_); ++index) {
    const Buffer& one = buffers_[index];
    if (!one.ref.read_only || one.device.get() == one.host || !among(index)) continue;
    for (const Extent& extent : one.ref.extents) {
      for (int64_t at = extent.begin; at < extent.end; at += piece) {
        seen.resize(std::min(piece, extent.end - at));
        device_.copy(seen.data(), one.device.get() + at, std::ssize(seen));
        if (std::memcmp(seen.data(), one.host + at, seen.size()) != 0) return one.ref.name;
      }
    }
  }
  return std::nullopt;
}

void Buffers::fill(int32_t buffer, uint8_t value) const {
  const Buffer& one = buffers_.at(buffer);
  for (const Extent& extent : one.ref.extents)
    device_.fill(one.device.get() + extent.begin, value, extent.end - extent.begin);
}

void Buffers::copy(const BufferCopy& copy) const {
  const Buffer& to = buffers_.at(copy.to);
  copy_extents(to.ref, to.device.get(), buffers_.at(copy.from).device.get());
}

uint64_t Buffers::fingerprint(std::span<const int32_t> buffers) const {
  uint64_t hash = 0;
  for (const int32_t index : buffers)
    hash = add_to_fingerprint(hash, buffers_.at(index).host, buffers_[index].ref);
  return hash;
}

}  // namespace kg
