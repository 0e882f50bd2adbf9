#include "run/side.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/memory.hpp"
#include "judge/pattern.hpp"

namespace kg {
namespace {

// NaN, so that a stray read spoils the result. Outputs get another, or a stray copy would not show.
constexpr uint8_t input_canary = 0xFF;
constexpr uint8_t output_canary = 0xCB;

std::string describe_change(TensorSpec spec, Tensor now, Tensor before) {
  spec.layout = spec.layout.without_broadcast();
  now.layout.shape = before.layout.shape = spec.layout.shape;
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
          element_name(spec, at + i), right[i], left[i]);
    }
  }
  return fmt::format("changed its input {}", spec.name);
}

}  // namespace

Finding fault_from(const Reply& reply) {
  if (!reply.unsupported)
    return {.kind = reply.failure.value_or(FindingKind::kernel_error), .message = reply.message};
  return {.kind = FindingKind::kernel_error,
          .message = "says that it does not support this case" +
                     (reply.message.empty() ? "" : ": " + reply.message)};
}

std::string role_name(Role role) {
  return role == Role::input ? "input" : role == Role::output ? "output" : "inout";
}

bool is_overwritten(const TensorSpec& input, std::span<const TensorSpec> tensors) {
  return input.is_written() || input.clobbered ||
         std::ranges::count(tensors, input.name, &TensorSpec::alias) > 0;
}

int64_t margin_for(const std::string& device) { return device == "cpu" ? 0 : 64 << 10; }

Side::Side(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> tensors, Params params)
    : kernels_(kernels),
      kernel_(kernel),
      tensors_(std::move(tensors)),
      params_(std::move(params)),
      arena_(kernels.arena(kernel.role)) {
  record_.kernel = kernel.report_key;
  record_.compile_ms = kernel.resolved->compile_ms;
  lay_out();
}

Side::~Side() {
  release();
  arena_.trim();
}

void Side::lay_out() {
  ArenaPlan plan(0, margin_for(kernel_.device));
  std::vector<const TensorSpec*> owners;
  for (const TensorSpec& spec : tensors_) {
    if (!spec.alias.empty()) continue;
    binding_.buffers.push_back(plan.place(spec.name, spec.layout, spec.offset));
    owners.push_back(&spec);
  }
  arena_.reserve(plan.bytes());
  binding_.threads = kernels_.options().threads;
  binding_.arena_bytes = {plan.bytes()};
  FrameRef& frame = binding_.frames.emplace_back();
  for (const TensorSpec& spec : tensors_) {
    const auto owner =
        std::ranges::find(owners, spec.alias.empty() ? spec.name : spec.alias, &TensorSpec::name);
    const auto buffer = static_cast<int32_t>(owner - owners.begin());
    frame.tensors.push_back({spec.name, role_name(spec.role), spec.layout, buffer});
    if (spec.is_written()) frame.results.push_back(buffer);
  }
  for (size_t i = 0; i < owners.size(); ++i) {
    const bool may_change = is_overwritten(*owners[i], tensors_);
    slots_.push_back({owners[i],
                      GuardedTensor(arena_, binding_.buffers[i], owners[i]->layout,
                                    may_change ? output_canary : input_canary),
                      may_change,
                      {}});
    slots_.back().memory.write_canaries();
  }
}

void Side::set_params(Params params) {
  params_ = std::move(params);
  prepared_ = false;
}

std::optional<Finding> Side::release() {
  const std::shared_ptr<Worker> worker = std::exchange(worker_, nullptr);
  prepared_ = false;
  if (!worker || !worker->is_alive()) return std::nullopt;
  const Reply reply = worker->request(ReleaseRequest{}, kernels_.limits(false));
  if (reply.ok()) return std::nullopt;
  Finding fault = fault_from(reply);
  fault.message = "on release, " + fault.message;
  return fault;
}

void Side::abandon_worker() const {
  if (worker_) worker_->kill();
}

Reply Side::prepare() {
  Reply reply;
  if (worker_ && worker_->is_alive()) {
    reply = worker_->request(BindRequest{.params = params_}, kernels_.limits(true));
  } else {
    worker_ = kernels_.worker(kernel_, reply);
    binding_.params = params_;
    if (worker_) reply = worker_->request(binding_, kernels_.limits(true), std::array{arena_.fd()});
  }
  prepared_ = reply.ok();
  warm_ = false;
  if (reply.failure) reply.message = "in prepare, " + reply.message;
  if (!record_.prepare_ms) {
    record_.prepare_ms = reply.seconds * 1e3;
    record_.notes = reply.notes;
  }
  total_seconds_ += reply.seconds;
  return reply;
}

void Side::load(const Tensors& inputs) {
  for (Slot& slot : slots_) {
    if (!slot.spec->is_read()) continue;
    if (const Tensor& wanted = inputs.at(slot.spec->name);
        slot.may_change || slot.loaded.data != wanted.data) {
      copy(wanted, slot.memory.view());
      slot.loaded = wanted;
    }
  }
}

CallRequest Side::request_for(const Surroundings& surroundings) const {
  CallRequest request{.dirt = surroundings.dirt};
  if (!watches_streams_ || !warm_) return request;
  request.clock = "device";
  for (int32_t i = 0; surroundings.late_inputs && i < std::ssize(slots_); ++i) {
    const TensorSpec& spec = *slots_[i].spec;
    // Weights may be fetched ahead, and a spoilt index could crash the kernel.
    if (!slots_[i].may_change && !spec.constant && is_floating(spec.layout.dtype))
      request.late_inputs.push_back(i);
  }
  return request;
}

void Side::account(const Reply& reply) {
  total_seconds_ += reply.seconds;
  used_threads_ = used_threads_ || reply.threaded;
  if (record_.first_call_ms) return;
  record_.first_call_ms = reply.seconds * 1e3;
  record_.peak_bytes = reply.peak_bytes;
  for (const auto& [key, json] : reply.notes) record_.notes[key] = json;
}

void Side::inspect(const Reply& reply, CallResult& result) {
  uint64_t fingerprint = 0;
  for (Slot& slot : slots_) {
    const TensorSpec& spec = *slot.spec;
    if (auto damage = slot.memory.damage()) {
      result.faults.push_back(
          {.kind = FindingKind::out_of_bounds, .message = std::move(*damage), .output = spec.name});
      slot.memory.write_canaries();
    }
    if (!slot.may_change && !same_bits(slot.memory.view(), slot.loaded)) {
      result.faults.push_back({.kind = FindingKind::input_modified,
                               .message = describe_change(spec, slot.memory.view(), slot.loaded)});
      slot.loaded = {};
    }
  }
  if (!reply.ok()) return;
  for (const TensorRef& tensor : binding_.frames.front().tensors) {
    if (tensor.role == "input") continue;
    const GuardedTensor& memory = slots_[tensor.buffer].memory;
    result.outputs[tensor.name] = memory.view().viewed_as(tensor.layout);
    fingerprint = memory.fingerprint(fingerprint);
  }
  if (fingerprint != reply.fingerprint) {
    result.faults.push_back({.kind = FindingKind::untimed_work,
                             .message = "its outputs were still changing after it had returned"});
  }
  if (const int64_t limit = kernels_.limits(false).memory_bytes;
      kernels_.options().memory_limit && reply.peak_bytes > limit) {
    result.returned = false;
    result.faults.push_back(
        {.kind = FindingKind::out_of_memory,
         .message = fmt::format("used {}, over the limit of {}", format_bytes(*reply.peak_bytes),
                                format_bytes(limit))});
  }
}

CallResult Side::call(const Tensors& inputs, Surroundings surroundings) {
  Reply reply;
  if (!prepared_ || !worker_->is_alive()) {
    load(inputs);
    reply = prepare();
  }
  load(inputs);  // again, since prepare may try the kernel out, as autotuners do
  for (const Slot& slot : slots_) {
    if (!slot.spec->is_read()) slot.memory.poison(surroundings.poison);
  }
  if (reply.ok()) {
    reply = worker_->request(request_for(surroundings), kernels_.limits(!warm_));
    warm_ = true;
    account(reply);
  }
  CallResult result{.returned = reply.ok(), .unsupported = reply.unsupported};
  if (!reply.ok()) result.faults.push_back(fault_from(reply));
  CallResult aftermath;
  inspect(reply, reply.spoiled ? aftermath : result);  // a crash explains whatever else it damaged
  // A kernel that strays may have damaged its own process too, and one that runs on must not.
  const auto spoils = [](const Finding& fault) {
    return fault.kind == FindingKind::out_of_bounds || fault.kind == FindingKind::untimed_work;
  };
  if (std::ranges::any_of(result.faults, spoils)) abandon_worker();
  return result;
}

}  // namespace kg
