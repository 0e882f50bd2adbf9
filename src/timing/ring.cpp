#include "timing/ring.hpp"

#include "ops/gradients.hpp"

namespace kg {

Ring::Ring(const CaseContext& context, Side side, const SharedInputs& inputs, Arena& outputs,
           Arena& snapshots, size_t sets, size_t slots, Placement placement)
    : kernels_(context.kernels),
      placement_(placement),
      frames_(static_cast<int64_t>(sets * slots)),
      snapshots_(snapshots),
      slot_outputs_(slots),
      lease_(kernels_,
             kernels_.get(name_of(side), context.definition.kernel_of(side), context.device),
             context.definition.id) {
  const std::vector<TensorSpec>& tensors = context.definition.problem.tensors;
  binding_ = {
      .params = context.definition.problem.params.with(context.definition.kernel_of(side).params),
      .threads = kernels_.options().threads,
      .buffers = inputs.buffers()};
  ArenaPlan plan(1, traits_of(context.device).margin);
  ArenaPlan snapshot_plan(2, traits_of(context.device).margin);
  const auto place = [&](ArenaPlan& within, const TensorSpec& spec) {
    // What is restored from an input must be laid out like that.
    const Placement like = spec.is_read() ? inputs.placement() : placement;
    binding_.buffers.push_back(within.place(spec.name, spec.layout, spec.offset, like));
    return static_cast<int32_t>(binding_.buffers.size() - 1);
  };
  // Private buffers by the name of the tensor that owns them: one for each slot, then a snapshot.
  std::map<std::string, std::vector<int32_t>> own;
  for (const TensorSpec& spec : tensors) {
    if (!spec.alias.empty() || !is_overwritten(spec, tensors)) continue;
    for (size_t i = 0; i < slots; ++i) own[spec.name].push_back(place(plan, spec));
    own[spec.name].push_back(place(snapshot_plan, spec));
    binding_.buffers.back().host_only = true;
  }
  binding_.arena_bytes = {inputs.bytes(), plan.bytes(), snapshot_plan.bytes()};
  if (outputs.base() == nullptr) outputs.reserve(plan.bytes());
  snapshots.reserve(snapshot_plan.bytes());
  arenas_ = {inputs.fd(), outputs.fd(), snapshots.fd()};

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
      const auto view = [&](const Arena& arena, int32_t at) {
        const BufferRef& ref = binding_.buffers[at];
        return Tensor{spec.layout, arena.base() + ref.offset + ref.data.begin};
      };
      slot_outputs_[slot][spec.name] = view(outputs, buffer);
      snapshot_[spec.name] = view(snapshots, owned->second.back());
      snapshot_owners_[owned->second.back()] = &context.definition.problem.tensor(owned->first);
    }
  }
  if (has_backward(context.definition.problem)) add_forward_frames(tensors);
}

void Ring::add_forward_frames(const std::vector<TensorSpec>& tensors) {
  for (int64_t index = 0; index < frames_; ++index) {
    FrameRef frame = binding_.frames[index];
    std::erase_if(frame.tensors, [&](const TensorRef& tensor) {
      return !std::ranges::find(tensors, tensor.name, &TensorSpec::name)->gradient_of.empty();
    });
    const auto is_gone = [&](int32_t buffer) {
      return std::ranges::count(frame.tensors, buffer, &TensorRef::buffer) == 0;
    };
    std::erase_if(frame.results, is_gone);
    std::erase_if(frame.restores, [&](const BufferCopy& copy) { return is_gone(copy.to); });
    std::erase_if(frame.snapshots, [&](const BufferCopy& copy) { return is_gone(copy.from); });
    binding_.frames.push_back(std::move(frame));
  }
}

std::optional<Observation> Ring::stray_write(uint8_t poison) const {
  for (const auto& [buffer, spec] : snapshot_owners_) {
    // What is restored from an input gets that one's canaries too.
    const GuardedTensor memory(snapshots_, binding_.buffers[buffer], spec->layout,
                               spec->is_read() ? input_canary(spec->layout.dtype) : poison);
    if (auto damage = memory.damage(false))
      return Observation{FindingKind::out_of_bounds, std::move(*damage), spec->name};
  }
  return std::nullopt;
}

Reply Ring::bind() { return lease_.bind(binding_, arenas_, placement_, true); }

Reply Ring::sample(SampleRequest request, bool forward_only) {
  request.ring_start = forward_only ? frames_ : 0;
  request.ring_frames = frames_;
  Limits limits = kernels_.limits(!std::exchange(warm_[forward_only ? 1 : 0], true));
  limits.seconds += 1;  // many calls make one sample only when together they take far less
  return worker().request(request, limits);
}

}  // namespace kg
