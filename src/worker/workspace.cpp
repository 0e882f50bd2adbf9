#include "worker/workspace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "abi/kernelgate/kernel.h"
#include "device/cpu.hpp"
#include "worker/address_sanitizer.hpp"

namespace kg {

void Workspace::use_faint_canary(bool is_faint) {
  const uint8_t wanted = is_faint ? faint_canary : usual_canary;
  if (wanted == canary_ || damage()) return;
  canary_ = wanted;
  for (const Block& block : blocks_) {
    if (block.memory) write_canaries(block);
  }
}

void Workspace::write_canaries(const Block& block) {
  device_.fill(block.memory.get(), canary_, margin_);
  device_.fill(block.memory.get() + margin_ + block.bytes, canary_, margin_);
}

void Workspace::soil(uint8_t dirt) {
  dirt_ = dirt;
  for (const Block& block : blocks_) {
    if (block.memory) device_.fill(block.memory.get() + margin_, dirt, block.bytes);
  }
}

std::byte* Workspace::take(size_t wanted) {
  if (next_ == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[next_++];
  const auto bytes = static_cast<int64_t>(std::min<size_t>(wanted, size_t{1} << 60));
  if (block.memory && (block.bytes == bytes || (reuses_larger && block.bytes > bytes)))
    return block.memory.get() + margin_;

  block = {};
  block = {device_.allocate(bytes + 2 * margin_), bytes, nullptr};
  if (!block.memory) {
    errno = ENOMEM;  // what the fault handler goes by, should the kernel use the null pointer
    return nullptr;
  }
  std::byte* start = block.memory.get() + margin_;
  write_canaries(block);
  device_.fill(start, dirt_, bytes);
  block.watch =
      std::make_unique<WatchedMemory>("the workspace", start, start + bytes, cpu_guard_bytes);
  if (margin_ == 0 && device_.dlpack_type() == KG_DEVICE_CPU)
    block.poison = poison_around({start, start + bytes});
  return start;
}

std::optional<std::string> Workspace::damage() const {
  std::array<std::byte, most_margin> seen{};
  const auto is_damaged = [&](const std::byte* canaries) {
    device_.copy(seen.data(), canaries, margin_);
    return std::ranges::count(seen, std::byte{canary_}) != margin_;
  };
  for (const Block& block : blocks_) {
    if (!block.memory) continue;
    const bool after = is_damaged(block.memory.get() + margin_ + block.bytes);
    if (after || is_damaged(block.memory.get())) {
      return fmt::format("wrote {} of a workspace of {} bytes",
                         after ? "past the end" : "before the start", block.bytes);
    }
  }
  return std::nullopt;
}

}  // namespace kg
