#include "exec/live_executor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/memory.hpp"
#include "exec/scene.hpp"
#include "judge/memory.hpp"
#include "judge/pattern.hpp"
#include "worker/host.h"

namespace kg {
namespace {

std::string describe_change(TensorSpec spec, Tensor now, Tensor before) {
  spec.layout = spec.layout.without_broadcast();
  now.layout.shape = before.layout.shape = spec.layout.shape;
  const int64_t parts = is_complex(now.dtype()) ? 2 : 1;
  now = now.parts();
  before = before.parts();
  std::array<double, 1024> left;
  std::array<double, 1024> right;
  for (int64_t at = 0; at < now.count(); at += std::ssize(left)) {
    const int64_t count = std::min(std::ssize(left), now.count() - at);
    now.read(at, std::span(left.data(), count));
    before.read(at, std::span(right.data(), count));
    for (int64_t i = 0; i < count; ++i) {
      if (std::bit_cast<uint64_t>(left[i]) == std::bit_cast<uint64_t>(right[i])) continue;
      return fmt::format(
          R"(changed its input {} from {:g} to {:g}; if that is meant, mark it "clobbered" or "inout")",
          element_name(spec, (at + i) / parts), right[i], left[i]);
    }
  }
  return fmt::format("changed its input {}", spec.name);
}

}  // namespace

LiveExecutor::LiveExecutor(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> tensors,
                           Params params, std::vector<Step> steps, SharedInputs* shared)
    : Executor(std::move(steps)),
      kernels_(kernels),
      kernel_(kernel),
      tensors_(std::move(tensors)),
      declared_params_(std::move(params)),
      params_(declared_params_),
      shared_(shared),
      arena_(kernels.arena(kernel.role)) {
  usage_.record.kernel = kernel.report_key;
  usage_.record.compile_ms = kernel.resolved->compile_ms;
  const bool is_cpu_case = traits_of(kernel.device).is_host;
  if (!is_cpu_case && traits_of(kernel.runs_on()).is_host) usage_.record.ran_on = "host";
  // It keeps its worker, so what it holds in a static or a module is left out of its peak.
  if (!kernel.starts_quickly) usage_.record.peak_is_warm = true;
  lay_out();
}

LiveExecutor::~LiveExecutor() { LiveExecutor::release(); }

void LiveExecutor::lay_out() {
  binding_ = {.watched = std::move(binding_.watched)};
  slots_.clear();
  std::vector<BufferRef>& buffers = binding_.buffers;
  if (shared_ != nullptr) {
    buffers = shared_->buffers();
    binding_.arena_bytes = {shared_->bytes()};
  }
  ArenaPlan plan(shared_ != nullptr ? 1 : 0, traits_of(kernel_.device).margin);
  for (const TensorSpec& spec : tensors_) {
    if (spec.alias.empty() && (shared_ == nullptr || !shared_->find(spec.name)))
      buffers.push_back(plan.place(spec.name, spec.layout, spec.offset, placement_));
  }
  arena_.reserve(plan.bytes());
  binding_.arena_bytes.push_back(plan.bytes());
  binding_.threads = kernels_.options().threads;

  FrameRef& frame = binding_.frames.emplace_back();
  for (const TensorSpec& spec : tensors_) {
    const auto owner =
        std::ranges::find(buffers, spec.alias.empty() ? spec.name : spec.alias, &BufferRef::name);
    const auto buffer = static_cast<int32_t>(owner - buffers.begin());
    frame.tensors.push_back(
        {spec.name, name_of(spec.role), spec.layout, buffer, spec.constant && shared_ != nullptr});
    if (owner->read_only) continue;
    const bool may_change = is_overwritten(spec, tensors_);
    GuardedTensor memory(arena_, *owner, spec.layout,
                         may_change ? output_canary : input_canary(spec.layout.dtype));
    if (spec.is_written()) {
      frame.results.push_back(buffer);
      outputs_[spec.name] = memory.view();
    }
    if (!spec.alias.empty()) continue;
    memory.write_canaries();
    slots_.push_back({&spec, buffer, std::move(memory), may_change});
  }
}

void LiveExecutor::watch_params(const Params& own) {
  for (const auto& param : own) binding_.watched.push_back(param.first);
  usage_.record.unread_params = binding_.watched;
}

void LiveExecutor::override_params(const Params& params) {
  params_ = declared_params_.with(params);
  prepared_ = usage_.warm = false;
}

void LiveExecutor::retire() {
  if (has_worker()) lease_->worker().kill();
  usage_.warm = false;
}

void LiveExecutor::end_lease() {
  if (lease_) {
    for (Observation& seen : lease_->end()) {
      if (!has_kind(on_release_, seen.kind)) on_release_.push_back(std::move(seen));
    }
    if (usage_.worker.left.empty()) usage_.worker.left = lease_->history().left;
  }
  lease_.reset();
  prepared_ = false;
}

void LiveExecutor::move_to(Placement placement) {
  end_lease();
  placement_ = placement;
  usage_.warm = false;
  arena_ = Arena();
  lay_out();
}

Observations LiveExecutor::release() {
  end_lease();
  arena_.trim();
  return std::exchange(on_release_, {});
}

std::vector<pid_t> LiveExecutor::threads() const {
  return has_worker() ? lease_->worker().threads() : std::vector<pid_t>();
}

Reply LiveExecutor::prepare(const Step& step) {
  Reply reply;
  binding_.params = params_.with(step.params());
  if (has_worker()) {
    reply = lease_->worker().request(BindRequest{.params = binding_.params}, kernels_.limits(true));
  } else {
    std::vector arenas{arena_.fd()};
    if (shared_ != nullptr) arenas.insert(arenas.begin(), shared_->fd());
    reply = lease_.emplace(kernels_, kernel_, case_id)
                .bind(binding_, arenas, placement_, placement_.is_shuffled());
    if (!usage_.record.prepare_ms) {
      usage_.worker = lease_->history();
      if (kernel_.starts_quickly && reply.inherited_bytes > notable_memory_bytes)
        usage_.record.inherited_bytes = reply.inherited_bytes;
    }
  }
  prepared_ = reply.ok();
  usage_.warm = false;
  met_.clear();
  if (reply.failure) reply.message.insert(0, "in prepare, ");
  if (!usage_.record.prepare_ms) {
    usage_.record.prepare_ms = reply.seconds * 1e3;
    usage_.record.notes = reply.notes;
  }
  return reply;
}

void LiveExecutor::load(const Tensors& inputs, bool with_state) {
  if (shared_ != nullptr) shared_->load(inputs);
  for (Slot& slot : slots_) {
    if (!slot.spec->is_read() || (slot.spec->role == Role::inout && !with_state)) continue;
    if (const Tensor& wanted = inputs.at(slot.spec->name);
        slot.may_change || slot.loaded.data != wanted.data) {
      copy(wanted, slot.memory.view());
      slot.loaded = wanted;
    }
  }
}

CallRequest LiveExecutor::request_for(const Step& step, const CallSetting& setting,
                                      bool with_state) const {
  CallRequest request{.dirt = setting.dirt, .timed = !setting.clock.empty(), .cold = setting.cold};
  request.rounding = setting.rounding;
  if (step.in_sequence()) request.params = params_.with(step.params());
  request.audit = !request.timed && step.is_last && !usage_.warm;
  request.wants_state = request.audit && counts_leaks;
  // The first call after prepare may compile, which a guard would disturb.
  if (setting.guards_allocations || (keeps_guarding && usage_.warm && !request.timed &&
                                     !setting.measures_peak && !setting.late_inputs))
    request.allocation_poison = setting.poison;
  const bool is_watched = watches_streams && usage_.warm && !request.allocation_poison;
  if (request.timed || is_watched) request.clock = request.timed ? setting.clock : "device";

  for (const TensorSpec& spec : tensors_) {
    if (shared_ == nullptr || spec.constant) continue;
    if (const auto buffer = shared_->find(spec.name)) request.uploads.push_back(*buffer);
  }
  for (const Slot& slot : slots_) {
    const TensorSpec& spec = *slot.spec;
    if (spec.role != Role::inout || with_state) request.uploads.push_back(slot.buffer);
    // Copying the state back would leave a timed device idle, and cooling, after every step.
    if (spec.role != Role::inout || !request.timed || step.ends_stage)
      request.downloads.push_back(slot.buffer);
    // Weights may be fetched ahead, and a spoilt index could crash the kernel.
    if (is_watched && setting.late_inputs && !slot.may_change && !spec.constant &&
        is_floating(part_type(spec.layout.dtype)))
      request.late_inputs.push_back(slot.buffer);
  }
  return request;
}

void LiveExecutor::record(const Step& step, const CallRequest& request) {
  const auto add = [&](std::vector<Patch>& patches, const BufferRef& ref) {
    const std::byte* arena = shared_ != nullptr && ref.arena == 0 ? shared_->base() : arena_.base();
    for (const auto [begin, end] : ref.extents) {
      const auto* bytes = reinterpret_cast<const char*>(arena + ref.offset);
      patches.push_back({ref.arena, ref.offset + begin, {bytes + begin, bytes + end}});
    }
  };
  ReplayStep call{{}, request};
  if (step.index == 0) {
    recording_ =
        std::make_shared<Recording>(Recording{loadable_for(kernel_), kernel_.runs_on(), binding_});
    recording_->binding.is_exact = kernel_.is_sanitized();
    for (const BufferRef& ref : binding_.buffers) add(recording_->memory, ref);
  } else {
    for (const int32_t buffer : request.uploads) add(call.patches, binding_.buffers[buffer]);
  }
  if (recording_) recording_->calls.push_back(std::move(call));
}

void LiveExecutor::account(const Reply& reply, bool measures_peak) {
  usage_.seconds += reply.seconds;
  usage_.threaded = usage_.threaded || reply.threaded;
  SideRecord& record = usage_.record;
  std::erase_if(record.unread_params, [&](const std::string& name) {
    return !reply.spoiled && std::ranges::count(reply.unread, name) == 0;
  });
  if (measures_peak || !has_run_once_)
    record.peak_bytes = std::max(record.peak_bytes, reply.peak_bytes);
  if (reply.notes.contains(KG_HOST_INTERPRETED_NOTE)) record.ran_on = "triton_interpreter";
  if (has_run_once_) return;
  if (!record.first_call_ms) record.first_call_ms = reply.seconds * 1e3;
  for (const auto& [key, json] : reply.notes) record.notes[key] = json;
  record.notes.erase(KG_HOST_INTERPRETED_NOTE);
}

void LiveExecutor::inspect(const Reply& reply, CallResult& result) {
  for (Slot& slot : slots_) {
    const TensorSpec& spec = *slot.spec;
    if (auto damage = slot.memory.damage()) {
      result.faults.push_back({FindingKind::out_of_bounds, std::move(*damage), spec.name});
      slot.memory.write_canaries();
    }
    if (!slot.may_change && !same_bits(slot.memory.view(), slot.loaded)) {
      result.faults.push_back(
          {FindingKind::input_modified, describe_change(spec, slot.memory.view(), slot.loaded)});
      slot.loaded = {};
    }
  }
  if (!reply.ok()) return;

  uint64_t fingerprint = 0;
  for (const int32_t buffer : binding_.frames.front().results)
    fingerprint = std::ranges::find(slots_, buffer, &Slot::buffer)->memory.fingerprint(fingerprint);
  if (fingerprint != reply.fingerprint) {
    result.faults.push_back(
        {FindingKind::untimed_work, "its outputs were still changing after it had returned"});
  }
  if (const auto& limit = kernels_.options().memory_limit; limit && reply.peak_bytes > *limit) {
    result.returned = false;
    result.faults.push_back({FindingKind::out_of_memory,
                             fmt::format("used {}, over the limit of {}",
                                         format_bytes(*reply.peak_bytes), format_bytes(*limit))});
  }
}

CallResult LiveExecutor::call(const Step& step, const Tensors& inputs, const CallSetting& setting) {
  const bool timed = !setting.clock.empty();
  const bool with_state = setting.restarts || (step.index == 0 && !setting.continues);
  Reply reply;
  if (!prepared_ || !has_worker()) {
    load(inputs, true);
    reply = prepare(steps().front());
    if (!timed) usage_.seconds += reply.seconds;
  }
  load(inputs, with_state);  // again, since prepare may try the kernel out, as autotuners do
  for (Slot& slot : slots_) {
    if (slot.may_change && with_state)
      slot.memory.change_canary(setting.dirt == CallSetting().dirt ? output_canary : faint_canary);
    if (!slot.spec->is_read() && !setting.continues) slot.memory.poison(setting.poison);
  }
  const CallRequest request = request_for(step, setting, with_state);
  if (kernels_.options().on_scene && (kernel_.role == "candidate" || kernel_.is_sanitized()))
    record(step, request);
  if (reply.ok()) {
    // A kernel may compile again for each stage, and for each length of chunk.
    const bool may_compile = met_.emplace(step.stage_index, step.count).second;
    Limits limits = kernels_.limits(may_compile);
    limits.seconds = std::min(limits.seconds, setting.most_seconds.value_or(INFINITY));
    reply = lease_->worker().request(request, limits);
    if (setting.measures_peak && step.index == 0)
      usage_.record.peak_bytes = usage_.record.inherited_bytes = std::nullopt;
    if (!timed) account(reply, setting.measures_peak);
    if (!timed && step.is_last && counts_leaks) lease_->count_run();
    usage_.warm = usage_.warm || step.is_last;
    has_run_once_ = has_run_once_ || step.is_last;
  }

  CallResult result{reply.ok(), {}, outputs_, reply.seconds, reply.throttled, reply.unheld};
  if (!reply.ok()) result.faults.push_back(fault_from(reply));
  CallResult aftermath;  // a crash explains whatever else it damaged
  if (!timed || step.ends_stage) inspect(reply, reply.spoiled ? aftermath : result);
  // A kernel that strays may have damaged its own process too, and one that runs on must not.
  if (has_kind(result.faults, FindingKind::out_of_bounds) ||
      has_kind(result.faults, FindingKind::untimed_work))
    retire();
  if (step.in_sequence() && !result.faults.empty()) result.returned = false;  // its state is lost
  if (afterwards) afterwards(step, inputs, result);
  for (Observation& fault : result.faults) fault = at_step(step, std::move(fault));
  return result;
}

}  // namespace kg
