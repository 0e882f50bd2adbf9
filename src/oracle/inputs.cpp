#include "oracle/inputs.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "ops/probe.hpp"

namespace kg {
namespace {

Tensor filled(const TensorSpec& spec, uint64_t seed) {
  const Shape drawn = spec.layout.without_broadcast().shape;
  const Tensor values =
      make_filled(spec.layout.dtype, drawn, spec.fill, derive_seed(seed, spec.name));
  return values.viewed_as(values.layout.broadcast_to(spec.layout.shape));
}

Tensor from_file(const TensorSpec& spec) {
  const Tensor values = load(spec.file.value()).converted(spec.layout.dtype);
  return values.viewed_as(values.layout.broadcast_to(spec.layout.shape));
}

}  // namespace

Tensor as_held_by(const Layout& layout, const Tensor& values) {
  const Layout stored = layout.without_broadcast();
  if (stored.is_nested()) {
    Layout seen = values.layout;
    for (size_t axis = 0; axis < layout.rank(); ++axis) {
      if (layout.strides[axis] == 0) seen.strides[axis] = 0;
    }
    return values.viewed_as(std::move(seen));
  }
  Tensor held = Tensor::allocate(layout.dtype, {layout.span()}).viewed_as(layout);
  copy(values, held);
  return held;
}

Tensors declared_inputs(const Problem& problem, uint64_t seed) {
  Tensors inputs;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_read())
      inputs[spec.name] = as_held_by(spec.layout, spec.file ? from_file(spec) : filled(spec, seed));
  }
  return inputs;
}

std::optional<Tensors> redrawn_inputs(const Problem& problem, const Tensors& declared,
                                      uint64_t seed) {
  std::optional<Tensors> redrawn;
  for (const TensorSpec& spec : problem.tensors) {
    if (!is_rewritable(spec) || !spec.fill.is_random()) continue;
    if (!redrawn) redrawn = declared;
    (*redrawn)[spec.name] = filled(spec, derive_seed(seed, "redrawn"));
  }
  return redrawn;
}

Tensors clone_all(const Tensors& tensors) {
  Tensors clones;
  for (const auto& [name, tensor] : tensors) clones[name] = tensor.clone();
  return clones;
}

bool all_same_bits(const Tensors& a, const Tensors& b) {
  return std::ranges::all_of(
      a, [&](const auto& entry) { return same_bits(entry.second, b.at(entry.first)); });
}

}  // namespace kg
