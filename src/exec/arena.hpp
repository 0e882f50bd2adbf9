// Places tensors in memory that is shared with a worker, with guard pages and canaries around each,
// so that a stray access shows.
#pragma once

#include <memory>

#include "base/files.hpp"
#include "exec/placement.hpp"
#include "tensor/tensor.hpp"
#include "worker/messages.hpp"

namespace kg {

// An arena larger than this is not kept from case to case.
constexpr int64_t most_kept_bytes = 256 << 20;

// Whether only the pages that hold a tensor's elements are touched. Its arena is then too large to
// be kept, so the other pages start as holes.
bool is_sparse(const Layout& layout);

// Memory that the driver shares with workers. Only the pages that are touched exist.
class Arena {
 public:
  // Makes room, keeping the pages of an earlier case where it can: faulting them in again would
  // cost more than most small cases do. Earlier contents and addresses are void.
  void reserve(int64_t bytes);
  // Gives the memory back if there is much of it.
  void trim();

  int fd() const { return file_.get(); }
  std::byte* base() const { return memory_.get(); }

 private:
  Descriptor file_;
  std::shared_ptr<std::byte> memory_;
  int64_t capacity_ = 0;
};

// Lays buffers out in an arena, with guards between them.
class ArenaPlan {
 public:
  // `margin` is the least slack on each side of a tensor, for devices that have no guard pages.
  ArenaPlan(int32_t arena, int64_t margin) : arena_(arena), margin_(margin) {}

  // The tensor starts `offset` elements past a 256-byte boundary: as near its guard as that allows,
  // or anywhere in a page if the placement is shuffled.
  BufferRef place(const std::string& name, const Layout& layout, int64_t offset,
                  Placement placement);
  int64_t bytes() const { return end_; }

 private:
  int32_t arena_;
  int64_t margin_;
  int64_t end_ = 0;
};

// NaN, so that a stray read spoils the result. Outputs get another, or a stray copy would not show.
constexpr uint8_t input_canary(DType dtype) {
  return info(dtype).encoding == Encoding::nan_for_zero ? 0x80 : 0xFF;
}
constexpr uint8_t output_canary = 0xCB;
// Tiny in every floating type. The one above is so large that a stray addition may not change it.
constexpr uint8_t faint_canary = 0x01;

// One tensor in its buffer, with canaries in the slack and in the gaps between its elements.
class GuardedTensor {
 public:
  GuardedTensor(const Arena& arena, BufferRef ref, Layout layout, uint8_t canary);

  const Tensor& view() const { return view_; }
  uint64_t fingerprint(uint64_t hash) const { return add_to_fingerprint(hash, memory_, ref_); }

  void write_canaries() const;
  void change_canary(uint8_t canary) {
    if (std::exchange(canary_, canary) != canary) write_canaries();
  }
  // Sets every byte of every element.
  void poison(uint8_t value) const;
  // Says where a canary was overwritten, if one was. A copy of a sparse tensor has no holes to see.
  std::optional<std::string> damage(bool looks_at_holes = true) const;

 private:
  template <typename Visit>
  void for_each_gap(Visit visit) const;
  std::optional<int64_t> stray_page() const;

  BufferRef ref_;
  int fd_;
  std::byte* memory_;
  Tensor view_;
  Layout stored_;  // without broadcast axes, and in storage order
  uint8_t canary_;
};

}  // namespace kg
