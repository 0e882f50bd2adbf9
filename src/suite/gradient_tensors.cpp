#include "suite/gradient_tensors.hpp"

#include <algorithm>

#include "model/logical.hpp"
#include "ops/gradients.hpp"
#include "ops/registry.hpp"
#include "suite/op_catalog.hpp"

namespace kg {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

Node differentiable_key(const CaseSource& source, const TensorSpec& spec) {
  const TensorSource* entry = source.tensor(spec.name);
  return entry != nullptr ? entry->differentiable : Node();
}

void mark_differentiable(const CaseSource& source, std::vector<TensorSpec>& forward) {
  const Gradients* gradients = source.op->gradients();
  // A custom case that marks some of its inputs means those alone.
  const bool inputs_chosen = std::ranges::any_of(
      forward, [](const TensorSpec& spec) { return spec.is_read() && spec.differentiable; });
  for (TensorSpec& spec : forward) {
    const bool usual = gradients != nullptr ? contains(gradients->tensors(), spec.name)
                                            : spec.is_written() || !inputs_chosen;
    const bool possible =
        is_floating(part_type(spec.layout.dtype)) && !spec.quantization &&
        (usual || gradients == nullptr || contains(gradients->optional_tensors(), spec.name));
    const Node key = differentiable_key(source, spec);
    if (!key) spec.differentiable = usual && possible;
    if (!spec.differentiable || possible) continue;
    // A mask may be additive in one cell of a matrix and bool in the next.
    if (gradients == nullptr || !contains(gradients->optional_tensors(), spec.name)) {
      key.fail(is_floating(spec.layout.dtype) || spec.quantization
                   ? fmt::format("{} has no gradient for {}", source.op->name(), spec.name)
                   : fmt::format("{} is not floating, so it has no gradient", spec.name));
    }
    spec.differentiable = false;
  }
}

TensorSpec gradient_of(const TensorSpec& spec, std::string name, Role role) {
  return {.name = std::move(name),
          .role = role,
          .layout = Layout::dense(spec.layout.dtype, spec.layout.shape),
          .fill = Fill::default_for(spec.layout.dtype),
          .gradient_of = spec.name,
          .sample_axis = spec.sample_axis,
          .axes = spec.axes};
}

}  // namespace

bool names_a_gradient(const CaseSource& source, const TensorSource& entry) {
  const std::string_view name = entry.name;
  if (!name.starts_with("grad_")) return false;
  const bool custom = is_custom(*source.op);
  // In a forward case, a custom kernel's own tensors may have such names.
  if (custom && !source.backward && (entry.shape || entry.file || entry.alias)) return false;
  const auto is_tensor = [&](std::string_view other) {
    return custom ? source.tensor(other) != nullptr
                  : catalog_of(*source.op).tensor(other) != nullptr;
  };
  return name == "grad_out" || is_tensor(name.substr(5)) ||
         (name.starts_with("grad_out_") && is_tensor(name.substr(9)));
}

std::vector<TensorSpec> gradient_tensors(const CaseSource& source,
                                         std::vector<TensorSpec>& forward) {
  if (source.op->gradients() == nullptr && !is_custom(*source.op))
    source.place.fail(fmt::format("{} has no backward pass", source.op->name()));
  if (!is_custom(*source.op) && has_quantized({.tensors = forward}))
    source.place.fail(R"(with quantized tensors, only a custom case has a backward pass)");
  mark_differentiable(source, forward);
  const bool several = std::ranges::count_if(forward, &TensorSpec::is_written) > 1;
  std::vector<TensorSpec> added;
  for (const TensorSpec& spec : forward) {
    if (spec.differentiable && spec.is_written())
      added.push_back(
          gradient_of(spec, several ? "grad_out_" + spec.name : "grad_out", Role::input));
  }
  if (added.empty()) source.place.fail("a backward pass needs a differentiable, floating output");
  for (const TensorSpec& spec : forward) {
    if (!spec.differentiable || !spec.is_read()) continue;
    const std::string name = "grad_" + spec.name;
    if (std::ranges::find(added, name, &TensorSpec::name) != added.end()) {
      source.place.fail(fmt::format(
          "{} would name both an upstream gradient and the gradient of {}; rename that tensor",
          name, spec.name));
    }
    added.push_back(gradient_of(spec, name, Role::output));
  }
  if (added.back().is_read())
    source.place.fail("a backward pass needs a differentiable, floating input");
  return added;
}

void check_gradient_may_be_absent(const CaseSource& source, const TensorSource& entry) {
  if (entry.from_defaults || source.variant || source.varied) return;
  if (!source.backward) entry.place.fail(R"(only "mode": "forward_backward" has this tensor)");
  if (entry.name.starts_with("grad_out")) {
    entry.place.fail(
        "the upstream gradient is grad_out where there is one output, and grad_out_NAME for each "
        "differentiable one where there are several");
  }
  // As with the tensor itself, which a param may ask for.
  const PossibleTensor* input = catalog_of(*source.op).tensor(entry.name.substr(5));
  if (input == nullptr || !source.matrix.contains(input->condition))
    entry.place.fail(fmt::format("{} is not a differentiable input", entry.name.substr(5)));
}

}  // namespace kg
