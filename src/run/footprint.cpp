#include "run/footprint.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "ops/decoder.hpp"
#include "ops/decoder/rounding.hpp"
#include "ops/probe.hpp"

namespace kg {
namespace {

// What one copy takes in its declared layout, where a lone element takes a whole page.
double resident_bytes(const Layout& stored) {
  const auto size = static_cast<double>(size_of(stored.dtype));
  if (!is_sparse(stored)) return size * static_cast<double>(stored.span());
  const auto page = static_cast<double>(page_size());
  double spanned = size;
  double touched = page;
  const std::vector<int> order = stored.storage_order();
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const auto length = static_cast<double>(stored.shape[*axis]);
    spanned += (length - 1) * size * static_cast<double>(stored.strides[*axis]);
    touched = std::min(touched * length, spanned + page);
  }
  return touched;
}

}  // namespace

bool is_sparse(const Layout& layout) {
  const int64_t span = layout.span() * size_of(layout.dtype);
  return span > most_kept_bytes / 2 && span > 8 * layout.without_broadcast().bytes();
}

double memory_needed(const Problem& problem) {
  double bytes = 0;
  for (const TensorSpec& spec : problem.tensors) {
    const Layout stored = spec.layout.without_broadcast();
    const auto dense = static_cast<double>(stored.bytes());
    // Beside our own dense copy: each side's, and those for a probe or for timing.
    double copies = spec.is_written() ? 7 : is_rewritable(spec) ? 5 : 2;
    // A decoder's weights are shared by all, and its caches have a copy in fp64 for each pass.
    if (is_decoder(*problem.op))
      copies = spec.constant ? 0.5
                             : 4 + 8 * (1 + Rounding::draws_for(problem)) /
                                       static_cast<double>(size_of(stored.dtype));
    bytes += dense + copies * std::max(dense, resident_bytes(stored));
  }
  return bytes;
}

}  // namespace kg
