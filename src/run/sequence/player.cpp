#include "run/sequence/player.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kg {
namespace {

constexpr uint8_t canary = 0xCB;

[[noreturn]] void fail(const Step& step, const Reply& reply, const char* lead = "") {
  Finding fault = fault_from(reply);
  fault.message.insert(0, lead);
  Diverged diverged(step, std::move(fault));
  diverged.unsupported = reply.unsupported;
  throw Diverged(std::move(diverged));
}

}  // namespace

Diverged::Diverged(const Step& step, Finding fault, std::optional<int64_t> position,
                   std::optional<int64_t> layer)
    : finding(std::move(fault)),
      where{step.index, step.stage, position.value_or(step.position), layer, finding.output} {
  const std::string positions =
      position || step.count == 1
          ? fmt::format("position {}", where.position)
          : fmt::format("positions {} to {}", step.position, step.end() - 1);
  finding.message.insert(0, fmt::format("step {} ({}, {}{}): ", step.index, step.stage, positions,
                                        layer ? fmt::format(", layer {}", *layer) : ""));
}

Player::Player(const CaseContext& context, Board& board, const Kernel& kernel,
               const KernelSpec& spec)
    : kernels_(context.kernels),
      problem_(context.definition.problem),
      board_(board),
      kernel_(kernel),
      params_(problem_.params.with(spec.params)),
      steps_(steps_of(context.definition, spec)),
      record_{.kernel = kernel.report_key,
              .params = spec.params,
              .compile_ms = kernel.resolved->compile_ms} {
  lay_out();
}

Player::~Player() { release(); }

void Player::lay_out() {
  ArenaPlan plan(1, margin_for(kernel_.device));
  std::vector<BufferRef>& buffers = binding_.buffers;
  buffers = board_.buffers();
  for (const TensorSpec& spec : problem_.tensors) {
    if (spec.alias.empty() && !board_.holds(spec.name))
      buffers.push_back(plan.place(spec.name, spec.layout, spec.offset));
  }
  arena_.reserve(plan.bytes());
  binding_.threads = kernels_.options().threads;
  binding_.arena_bytes = {board_.bytes(), plan.bytes()};
  binding_.params = params_.with(steps_.front().params());
  FrameRef& frame = binding_.frames.emplace_back();
  for (const TensorSpec& spec : problem_.tensors) {
    const auto owner =
        std::ranges::find(buffers, spec.alias.empty() ? spec.name : spec.alias, &BufferRef::name);
    const auto buffer = static_cast<int32_t>(owner - buffers.begin());
    frame.tensors.push_back({spec.name, role_name(spec.role), spec.layout, buffer});
    if (owner->read_only) continue;
    const GuardedTensor memory(arena_, *owner, spec.layout, canary);
    memory.write_canaries();
    if (spec.alias.empty()) slots_.push_back({&spec, buffer, memory});
    if (!spec.is_written()) continue;
    frame.results.push_back(buffer);
    outputs_[spec.name] = memory.view();
  }
}

void Player::load(const Tensors& inputs, bool with_state) {
  board_.load(inputs);
  for (const Slot& slot : slots_) {
    if (slot.spec->role == Role::input || (with_state && slot.spec->role == Role::inout))
      copy(inputs.at(slot.spec->name), slot.memory.view());
  }
  state_changed_ = state_changed_ || with_state;
}

void Player::prepare() {
  Reply reply;
  worker_ = kernels_.worker(kernel_, reply);
  if (worker_) {
    reply = worker_->request(binding_, kernels_.limits(true),
                             std::array{board_.arena().fd(), arena_.fd()});
  }
  warm_ = false;
  met_.clear();
  total_seconds_ += reply.seconds;
  if (!record_.prepare_ms) {
    record_.prepare_ms = reply.seconds * 1e3;
    record_.notes = reply.notes;
  }
  if (!reply.ok()) fail(steps_.front(), reply, "in prepare, ");
}

void Player::rewind(const Tensors& inputs) {
  if (!worker_ || !worker_->is_alive()) {
    load(inputs, true);
    prepare();
  }
  load(inputs, true);  // again, since prepare may try the kernel out
}

Reply Player::play(const Step& step, const Tensors& inputs, const StepSetting& setting) {
  load(inputs, false);
  StepRequest request{.params = params_.with(step.params()),
                      .dirt = setting.dirt,
                      .clock = setting.clock,
                      .cold = setting.cold,
                      .audit = step.is_last && !warm_};
  for (int32_t buffer = 0; buffer < std::ssize(board_.buffers()); ++buffer) {
    if (!problem_.tensor(board_.buffers()[buffer].name).constant) request.uploads.push_back(buffer);
  }
  for (const Slot& slot : slots_) {
    const Role role = slot.spec->role;
    if (role == Role::output && !setting.keeps_outputs) slot.memory.poison(Surroundings().poison);
    if (role != Role::inout || state_changed_) request.uploads.push_back(slot.buffer);
    // Copying the state back would leave a timed device idle, and cooling, after every step.
    if (role != Role::inout || setting.clock.empty() || step.ends_stage)
      request.downloads.push_back(slot.buffer);
  }
  state_changed_ = false;
  // A kernel may compile again for each stage, and for each length of chunk.
  const bool may_compile = met_.emplace(step.stage_index, step.count).second;
  Reply reply = worker_->request(std::move(request), kernels_.limits(may_compile));
  if (setting.clock.empty()) account(reply);
  if (!reply.ok()) fail(step, reply);
  if (setting.clock.empty() || step.ends_stage) inspect(step, reply);
  warm_ = warm_ || step.is_last;
  return reply;
}

void Player::account(const Reply& reply) {
  total_seconds_ += reply.seconds;
  used_threads_ = used_threads_ || reply.threaded;
  if (warm_) return;
  if (!record_.first_call_ms) record_.first_call_ms = reply.seconds * 1e3;
  record_.peak_bytes = std::max(record_.peak_bytes, reply.peak_bytes);
  for (const auto& [key, json] : reply.notes) record_.notes[key] = json;
}

void Player::inspect(const Step& step, const Reply& reply) {
  const auto spoiled = [&](Finding fault) {
    retire();
    return Diverged(step, std::move(fault));
  };
  for (const Slot& slot : slots_) {
    if (auto damage = slot.memory.damage()) {
      slot.memory.write_canaries();
      throw spoiled({.kind = FindingKind::out_of_bounds,
                     .message = std::move(*damage),
                     .output = slot.spec->name});
    }
  }
  uint64_t fingerprint = 0;
  for (const int32_t buffer : binding_.frames.front().results)
    fingerprint = std::ranges::find(slots_, buffer, &Slot::buffer)->memory.fingerprint(fingerprint);
  if (fingerprint != reply.fingerprint) {
    throw spoiled({.kind = FindingKind::untimed_work,
                   .message = "its outputs were still changing after it had returned"});
  }
}

std::optional<Finding> Player::release() {
  const std::shared_ptr<Worker> worker = std::exchange(worker_, nullptr);
  if (!worker || !worker->is_alive()) return std::nullopt;
  const Reply reply = worker->request(ReleaseRequest{}, kernels_.limits(false));
  if (reply.ok()) return std::nullopt;
  Finding fault = fault_from(reply);
  fault.message.insert(0, "on release, ");
  return fault;
}

void Player::retire() {
  if (worker_) worker_->kill();
}

}  // namespace kg
