#include "exec/shared_inputs.hpp"

#include "base/memory.hpp"
#include "device/traits.hpp"

namespace kg {

SharedInputs::SharedInputs(std::span<const TensorSpec> specs, const std::string& device,
                           Placement placement)
    : placement_(placement) {
  ArenaPlan plan(0, traits_of(device).margin);
  for (const TensorSpec& spec : specs)
    buffers_.emplace_back(plan.place(spec.name, spec.layout, spec.offset, placement)).read_only =
        true;
  bytes_ = std::max(plan.bytes(), page_size());
  arena_.reserve(bytes_);
  for (size_t i = 0; i < specs.size(); ++i) {
    const GuardedTensor memory(arena_, buffers_[i], specs[i].layout,
                               input_canary(specs[i].layout.dtype));
    memory.write_canaries();
    places_.push_back({memory.view()});
  }
}

std::optional<int32_t> SharedInputs::find(std::string_view name, size_t set) const {
  std::optional<int32_t> found;
  for (int32_t i = 0; i < std::ssize(buffers_) && (!found || set > 0); ++i) {
    if (buffers_[i].name == name) found = i;
  }
  return found;
}

void SharedInputs::load(const Tensors& inputs, size_t set) {
  for (const auto& [name, wanted] : inputs) {
    const std::optional<int32_t> buffer = find(name, set);
    if (!buffer) continue;
    Place& place = places_[*buffer];
    if (wanted.data == place.view.data || wanted.data == place.loaded.data) continue;
    copy(wanted, place.view);
    place.loaded = wanted;
  }
}

}  // namespace kg
