#include "timing/ring.hpp"

namespace kg {

Ring::Ring(const CaseContext& context, Side side, const SharedInputs& inputs, size_t sets,
           size_t slots)
    : kernels_(context.kernels),
      kernel_(kernels_.get(name_of(side), context.definition.kernel_of(side), context.device)),
      shared_fd_(inputs.fd()),
      slot_outputs_(slots),
      case_id_(context.definition.id) {
  const std::vector<TensorSpec>& tensors = context.definition.problem.tensors;
  binding_ = {
      .params = context.definition.problem.params.with(context.definition.kernel_of(side).params),
      .threads = kernels_.options().threads,
      .buffers = inputs.buffers()};
  ArenaPlan plan(1, traits_of(context.device).margin);
  const auto place = [&](const TensorSpec& spec) {
    binding_.buffers.push_back(plan.place(spec.name, spec.layout, spec.offset));
    return static_cast<int32_t>(binding_.buffers.size() - 1);
  };
  // Private buffers by the name of the tensor that owns them: one for each slot, then a snapshot.
  std::map<std::string, std::vector<int32_t>> own;
  for (const TensorSpec& spec : tensors) {
    if (!spec.alias.empty() || !is_overwritten(spec, tensors)) continue;
    for (size_t i = 0; i <= slots; ++i) own[spec.name].push_back(place(spec));
    binding_.buffers.back().host_only = true;
  }
  binding_.arena_bytes = {inputs.bytes(), plan.bytes()};
  arena_.reserve(plan.bytes());

  for (size_t index = 0; index < sets * slots; ++index) {
    const size_t set = index % sets;
    const size_t slot = index % slots;
    FrameRef& frame = binding_.frames.emplace_back();
    for (const TensorSpec& spec : tensors) {
      const auto owned = own.find(spec.alias.empty() ? spec.name : spec.alias);
      const int32_t buffer =
          owned != own.end() ? owned->second[slot] : inputs.find(spec.name, set).value();
      frame.tensors.push_back({spec.name, name_of(spec.role), spec.layout, buffer,
                               spec.constant && owned == own.end()});
      if (owned != own.end() && spec.is_read())
        frame.restores.push_back({inputs.find(spec.name, set).value(), buffer});
      if (!spec.is_written()) continue;
      frame.results.push_back(buffer);
      frame.snapshots.push_back({buffer, owned->second.back()});
      const auto view = [&](int32_t at) {
        const BufferRef& ref = binding_.buffers[at];
        return Tensor{spec.layout, arena_.base() + ref.offset + ref.data.begin};
      };
      slot_outputs_[slot][spec.name] = view(buffer);
      snapshot_[spec.name] = view(owned->second.back());
    }
  }
}

Reply Ring::bind() {
  Reply loaded;
  if (!lease_.emplace(kernels_, kernel_, case_id_, loaded).is_alive()) return loaded;
  return worker().request(binding_, kernels_.limits(true), std::array{shared_fd_, arena_.fd()});
}

Reply Ring::sample(const SampleRequest& request) {
  Limits limits = kernels_.limits(!std::exchange(warm_, true));
  limits.seconds += 1;  // many calls make one sample only when together they take far less
  return worker().request(request, limits);
}

}  // namespace kg
