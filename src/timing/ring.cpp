#include "timing/ring.hpp"

namespace kg {
namespace {

constexpr int32_t shared_arena = 0;
constexpr int32_t private_arena = 1;

}  // namespace

SharedInputs::SharedInputs(const std::list<Trial>& trials, const std::string& device) {
  const Trial& declared = trials.front();
  ArenaPlan plan(shared_arena, margin_for(device));
  std::vector<const TensorSpec*> specs;
  for (const Trial& trial : trials) {
    auto& set = sets_.emplace_back();
    for (const TensorSpec& spec : declared.problem().tensors) {
      if (!spec.is_read()) continue;
      if (&trial != &declared &&
          trial.inputs().at(spec.name).data == declared.inputs().at(spec.name).data) {
        set[spec.name] = sets_.front().at(spec.name);
        continue;
      }
      set[spec.name] = static_cast<int32_t>(buffers_.size());
      buffers_.push_back(plan.place(spec.name, spec.layout, spec.offset));
      buffers_.back().read_only = true;
      specs.push_back(&spec);
    }
  }
  bytes_ = std::max<int64_t>(plan.bytes(), 1);
  arena_.reserve(bytes_);
  for (size_t i = 0; i < buffers_.size(); ++i)
    memory_.emplace_back(arena_, buffers_[i], specs[i]->layout, 0xFF).write_canaries();
  size_t set = 0;
  for (const Trial& trial : trials) load(set++, trial.inputs());
}

void SharedInputs::load(size_t set, const Tensors& inputs) const {
  for (const auto& [name, buffer] : sets_[set]) {
    if (set == 0 || buffer != sets_[0].at(name)) copy(inputs.at(name), memory_[buffer].view());
  }
}

Ring::Ring(const CaseContext& context, const SideSummary& side, const SharedInputs& inputs,
           size_t slots)
    : kernels_(context.kernels),
      kernel_(*side.kernel),
      shared_fd_(inputs.fd()),
      slot_outputs_(slots) {
  const std::vector<TensorSpec>& tensors = context.definition.problem.tensors;
  binding_ = {
      .params = side.params, .threads = kernels_.options().threads, .buffers = inputs.buffers()};
  ArenaPlan plan(private_arena, margin_for(context.device));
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

  for (size_t index = 0; index < inputs.set_count() * slots; ++index) {
    const size_t set = index % inputs.set_count();
    const size_t slot = index % slots;
    FrameRef& frame = binding_.frames.emplace_back();
    for (const TensorSpec& spec : tensors) {
      const auto owned = own.find(spec.alias.empty() ? spec.name : spec.alias);
      const int32_t buffer =
          owned != own.end() ? owned->second[slot] : inputs.buffer(set, spec.name);
      frame.tensors.push_back({spec.name, role_name(spec.role), spec.layout, buffer});
      if (owned != own.end() && spec.is_read())
        frame.restores.push_back({inputs.buffer(set, spec.name), buffer});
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

Ring::~Ring() {
  if (worker_) worker_->request(ReleaseRequest{}, kernels_.limits(false));
}

Reply Ring::bind() {
  Reply loaded;
  worker_ = kernels_.worker(kernel_, loaded);
  if (!worker_) return loaded;
  return worker_->request(binding_, kernels_.limits(true), std::array{shared_fd_, arena_.fd()});
}

Reply Ring::sample(const SampleRequest& request) {
  Limits limits = kernels_.limits(!std::exchange(warm_, true));
  limits.seconds += 1;  // many calls make one sample only when together they take far less
  return worker_->request(request, limits);
}

}  // namespace kg
