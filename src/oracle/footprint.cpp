#include "oracle/footprint.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/memory.hpp"
#include "exec/arena.hpp"
#include "judge/rows.hpp"
#include "model/case.hpp"
#include "model/logical.hpp"
#include "ops/decoder.hpp"
#include "ops/decoder/rounding.hpp"
#include "ops/gradients.hpp"
#include "ops/probe.hpp"
#include "ops/registry.hpp"

namespace kg {
namespace {

// What one copy takes in its declared layout, where a lone element takes a whole page.
double resident_bytes(const Layout& stored) {
  const double size = bits_of(stored.dtype) / 8.0;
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

// Helper kernels get dense copies, whatever the declared strides.
double helper_bytes(const Case& one, const TensorSpec& spec) {
  const auto count = static_cast<double>(spec.layout.count());
  const auto dense = static_cast<double>(spec.layout.bytes());
  double bytes = (one.generate && spec.is_read() ? 2 * dense : 0) + (one.canonicalize ? dense : 0);
  // In f64: an input as converted, in the worker and jittered; an output and its scale in the
  // worker, and as kept for the declared values and for a probe.
  if (one.reference && !spec.sample_axis)
    bytes += (is_complex(spec.layout.dtype) ? 16 : 8) * count *
             ((spec.is_read() ? 3 : 0) + (spec.is_written() ? 8 : 0));
  // Dequantised: an input for three trials; an output with its intervals, for both sides of two.
  if (spec.quantization) bytes += 8 * count * (spec.is_written() ? 12 : 4);
  // An op's own reference reads whole runs along an axis into f64.
  if (!is_custom(*one.problem.op) && is_vastly_broadcast(spec.layout))
    bytes += 8 * static_cast<double>(std::ranges::max(spec.layout.shape));
  return bytes;
}

// Memory bounds the reference's work on any other tensor, and no time-out covers that work.
double broadcast_reference_cost(const Problem& problem) {
  if (is_custom(*problem.op) ||
      std::ranges::none_of(problem.tensors, is_vastly_broadcast, &TensorSpec::layout))
    return 0;
  double operations = 0;
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_written()) continue;
    const RowView view(spec.layout.shape, sampling_of(problem, spec));
    operations += view.row_cost() * static_cast<double>(view.sample(0).size());
  }
  return operations;
}

}  // namespace

double memory_needed(const Case& one) {
  const Problem& problem = one.problem;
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
                                       static_cast<double>(code_bytes(stored.dtype));
    bytes += dense + copies * std::max(dense, resident_bytes(stored)) + helper_bytes(one, spec);
  }
  return bytes;
}

std::string why_too_large(const Case& one) {
  constexpr double surely_fits = 64 << 20;
  if (const double needed = memory_needed(one); needed >= surely_fits) {
    const auto available = static_cast<double>(available_memory());
    if (needed >= available) {
      return fmt::format("it needs about {} of memory, and {} is available", format_bytes(needed),
                         format_bytes(available));
    }
  }
  constexpr double most_operations = 1e11;
  const double operations = broadcast_reference_cost(logical_problem(one.problem));
  if (operations <= most_operations) return "";
  return fmt::format(
      "its broadcast inputs need about {:.1e} operations of the reference, and the limit is {:.0e}",
      operations, most_operations);
}

}  // namespace kg
