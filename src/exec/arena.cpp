#include "exec/arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/random.hpp"
#include "tensor/runs.hpp"

namespace kg {
namespace {

Layout as_stored(const Layout& layout) {
  const Layout cut = layout.without_broadcast();
  return cut.permuted(cut.storage_order());
}

// Visits the ranges of bytes that hold any of an element, from the tensor's start; ascending if it
// is nested.
template <typename Visit>
void for_each_stretch(const Layout& stored, Visit visit) {
  const auto visit_elements = [&](int64_t begin, int64_t end) {
    visit(begin * bits_of(stored.dtype) / 8, bytes_for(stored.dtype, end));
  };
  for_each_run(stored, 0, stored.count(), [&](int64_t offset, int64_t length, int64_t stride) {
    if (stride == 1) return visit_elements(offset, offset + length);
    for (int64_t i = 0; i < length; ++i, offset += stride) visit_elements(offset, offset + 1);
  });
}

// The pages that hold elements, and the first and last, which hold the slack.
std::vector<Extent> pages_in_use(const Layout& stored, const BufferRef& ref) {
  const int64_t page = page_size();
  std::vector<Extent> pages{{0, round_up(ref.data.begin + 1, page)}};
  const auto merge_into = [](std::vector<Extent>& merged, const Extent& next) {
    if (merged.empty() || next.begin > merged.back().end || next.begin < merged.back().begin)
      return merged.push_back(next);
    merged.back().end = std::max(merged.back().end, next.end);
  };
  for_each_stretch(stored, [&](int64_t begin, int64_t end) {
    merge_into(pages,
               {(ref.data.begin + begin) / page * page, round_up(ref.data.begin + end, page)});
  });
  merge_into(pages, {(ref.data.end - 1) / page * page, ref.bytes});
  std::ranges::sort(pages, {}, &Extent::begin);
  std::vector<Extent> merged;
  for (const Extent& extent : pages) merge_into(merged, extent);
  return merged;
}

}  // namespace

bool is_sparse(const Layout& layout) {
  const int64_t span = layout.span_bytes();
  return span > most_kept_bytes / 2 && span > 8 * layout.without_broadcast().bytes();
}

void Arena::reserve(int64_t bytes) {
  if (bytes <= capacity_ && capacity_ <= most_kept_bytes) return;
  const int64_t capacity = bytes > most_kept_bytes ? bytes : std::min(2 * bytes, most_kept_bytes);
  *this = Arena();
  file_ = shared_memory("kernelgate tensors", capacity);
  void* start = ::mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  memory_.reset(static_cast<std::byte*>(start),
                [capacity](std::byte* at) { ::munmap(at, capacity); });
  capacity_ = capacity;
}

void Arena::trim() {
  if (capacity_ > most_kept_bytes) *this = Arena();
}

BufferRef ArenaPlan::place(const std::string& name, const Layout& layout, int64_t offset,
                           Placement placement) {
  const int64_t lead = bytes_for(layout.dtype, offset);
  const int64_t span = layout.span_bytes();
  // By name, since one tensor's buffers are copied to each other whole.
  Random random(derive_seed(placement.seed, name));
  const int64_t shift = placement.is_shuffled() ? 256 * random.below(page_size() / 256) : 0;
  const int64_t tail = round_up(lead + span, 256) + margin_ + shift;
  BufferRef ref{
      .name = name, .arena = arena_, .bytes = round_up(tail + margin_ + 256, page_size())};
  ref.data.begin = ref.bytes - tail + lead;
  ref.data.end = ref.data.begin + span;
  ref.offset = end_ + guard_bytes(ref.bytes);
  end_ = ref.offset + ref.bytes + guard_bytes(ref.bytes);

  ref.extents = is_sparse(layout) ? pages_in_use(as_stored(layout), ref)
                                  : std::vector<Extent>{{0, ref.bytes}};
  return ref;
}

GuardedTensor::GuardedTensor(const Arena& arena, BufferRef ref, Layout layout, uint8_t canary)
    : ref_(std::move(ref)),
      fd_(arena.fd()),
      memory_(arena.base() + ref_.offset),
      view_{std::move(layout), memory_ + ref_.data.begin},
      stored_(as_stored(view_.layout)),
      canary_(canary) {}

template <typename Visit>
void GuardedTensor::for_each_gap(Visit visit) const {
  auto extent = ref_.extents.begin();
  int64_t reached = 0;
  const auto gap_until = [&](int64_t end) {
    for (; extent != ref_.extents.end() && extent->begin < end; ++extent) {
      const Extent gap{std::max(reached, extent->begin), std::min(end, extent->end)};
      if (gap.begin < gap.end) visit(gap);
      if (extent->end > end) break;
    }
  };
  const auto skip = [&](int64_t begin, int64_t end) {
    gap_until(ref_.data.begin + begin);
    reached = ref_.data.begin + end;
  };
  // Where rows overlap or interleave, only the slack at either end is known to be unused.
  if (stored_.is_nested()) {
    for_each_stretch(stored_, skip);
  } else {
    skip(0, ref_.data.end - ref_.data.begin);
  }
  gap_until(ref_.bytes);
}

void GuardedTensor::write_canaries() const {
  for_each_gap(
      [&](const Extent& gap) { std::memset(memory_ + gap.begin, canary_, gap.end - gap.begin); });
}

void GuardedTensor::poison(uint8_t value) const {
  for_each_stretch(stored_, [&](int64_t begin, int64_t end) {
    std::memset(view_.data + begin, value, end - begin);
  });
}

// The first byte written in a page between the extents of a sparse tensor. Reading one only
// brings zeros into being.
std::optional<int64_t> GuardedTensor::stray_page() const {
  for (size_t i = 0; i + 1 < ref_.extents.size(); ++i) {
    for (int64_t at = ref_.extents[i].end;; at += page_size()) {
      at = ::lseek(fd_, ref_.offset + at, SEEK_DATA) - ref_.offset;
      if (at < 0 || at >= ref_.extents[i + 1].begin) break;
      const std::byte* end = memory_ + at + page_size();
      const std::byte* written =
          std::find_if(end - page_size(), end, [](std::byte b) { return b != std::byte{0}; });
      if (written != end) return written - memory_;
    }
  }
  return std::nullopt;
}

std::optional<std::string> GuardedTensor::damage(bool looks_at_holes) const {
  std::optional<int64_t> first = looks_at_holes ? stray_page() : std::nullopt;
  for_each_gap([&](const Extent& gap) {
    const std::byte* begin = memory_ + gap.begin;
    const int64_t bytes = gap.end - gap.begin;
    const bool intact =
        *begin == std::byte{canary_} && std::memcmp(begin, begin + 1, bytes - 1) == 0;
    if (intact || first) return;
    first =
        std::find_if(begin, begin + bytes, [&](std::byte b) { return b != std::byte{canary_}; }) -
        memory_;
  });
  if (!first) return std::nullopt;
  const int64_t bits = bits_of(view_.dtype());
  if (*first < ref_.data.begin) {
    return fmt::format("wrote before the start of {}, at element offset -{}", ref_.name,
                       (8 * (ref_.data.begin - *first) + bits - 1) / bits);
  }
  const int64_t offset = 8 * (*first - ref_.data.begin) / bits;
  if (*first >= ref_.data.end) {
    return fmt::format("wrote past the end of {}, at element offset {} where the last is {}",
                       ref_.name, offset, view_.layout.span() - 1);
  }
  return fmt::format(
      "wrote into a gap between the elements of {}, at element offset {}; its strides are {}",
      ref_.name, offset, to_string(view_.layout.strides));
}

}  // namespace kg
