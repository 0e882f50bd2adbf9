#include "worker/session.hpp"

#include <alloca.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cfenv>
#include <ctime>
#include <set>

#include "base/clock.hpp"
#include "base/memory.hpp"

namespace kg {
namespace {

double cpu_seconds(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// The CPU time that other threads have used since it was made. This thread's own span encloses the
// process's, so an interruption between two readings is never put down to another thread.
class OtherThreads {
 public:
  double seconds() const {
    const double all = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - process_;
    return all - (cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - own_);
  }

 private:
  double own_ = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
  double process_ = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
};

FindingKind kind_of(int status) {
  switch (status) {
    case KG_HOST_OUT_OF_MEMORY:
      return FindingKind::out_of_memory;
    case KG_HOST_WRONG_RESULT:
      return FindingKind::mismatch;
    case KG_HOST_LAZY_RESULT:
      return FindingKind::untimed_work;
    case KG_HOST_OUT_OF_BOUNDS:
      return FindingKind::out_of_bounds;
    case KG_HOST_UNJUDGED:
      return FindingKind::skipped;
    default:
      return FindingKind::kernel_error;
  }
}

void fail(Reply& reply, FindingKind kind, std::string message) {
  reply.failure = kind;
  reply.message = std::move(message);
}

}  // namespace

Session::Session(const kg_host& host, Device& device, BindRequest& request,
                 std::span<const Descriptor> arenas)
    : host_(host),
      device_(device),
      buffers_(device, request, arenas),
      context_(device, buffers_, std::move(request.frames), request.threads, request.is_exact),
      stack_offset_(request.shuffle % 256 * 16) {
  if (host.reads != nullptr) {
    std::erase_if(request.watched,
                  [&](const std::string& name) { return host.reads(name.c_str()); });
    never_given_ = std::move(request.watched);
  } else {
    context_.unread = std::move(request.watched);
  }
  device_.reset_peak_memory();
}

Reply Session::reply_for(int status) {
  Reply reply;
  reply.notes = std::exchange(context_.notes, {});
  const std::string said = std::exchange(context_.message, {});
  const size_t refused = std::exchange(context_.refused_bytes, 0);
  reply.unread = host_.reads != nullptr ? never_given_ : context_.unread;
  reply.accident = status == KG_HOST_ACCIDENT;
  if (status == KG_OK) return reply;
  if (status == KG_UNSUPPORTED) {
    reply.unsupported = true;
    reply.message = said;
  } else if (refused > 0) {
    fail(reply, FindingKind::out_of_memory,
         fmt::format("a workspace of {} could not be had", format_bytes(refused)));
  } else if (const std::string_view missing = CallContext::missing_tensors(); said.empty()) {
    fail(reply, kind_of(status),
         fmt::format("returned {}{}{}", status, missing.empty() ? "" : " after it ", missing));
  } else {
    fail(reply, kind_of(status), said);
  }
  return reply;
}

void Session::tensors_changed() const {
  if (host_.tensors_changed != nullptr) host_.tensors_changed();
}

void Session::release() {
  context_.enter(0);
  if (std::exchange(prepared_, false)) host_.release(std::exchange(state_, nullptr));
}

Reply Session::prepare(Params params) {
  release();
  context_.set_params(std::move(params));
  context_.set_state(nullptr);
  buffers_.upload();
  errno = 0;
  const Stopwatch watch;
  const int status = host_.prepare(context_.enter(0), &state_);
  device_.synchronize();
  Reply reply = reply_for(status);
  reply.seconds = watch.seconds();
  prepared_ = status == KG_OK;
  context_.set_state(state_);
  return reply;
}

int Session::collect(size_t frame) {
  const int status = host_.collect(context_.enter(frame));
  if (status != KG_HOST_RESULT_REPLACED) return status;
  uncollected_.push_back(frame);
  return KG_OK;
}

int Session::measure(const Calls& calls, MeasureOptions options, Reply& reply) {
  *static_cast<volatile char*>(alloca(stack_offset_ + 1)) = 0;
  for (int64_t i = 0; i < calls.distinct(); ++i) {
    for (const int32_t buffer : context_.frame(calls.frame(i)).results)
      options.outputs.emplace_back(buffers_.data(buffer));
  }
  int status = KG_OK;
  errno = 0;
  const Measurement measured = device_.measure(
      [&] {
        int64_t frame = calls.first;
        for (int64_t left = calls.count; left > 0 && status == KG_OK; --left) {
          status = host_.call(context_.enter(calls.ring_start + frame));
          if (++frame == calls.ring_frames) frame = 0;
        }
      },
      options);
  reply.seconds += measured.seconds;
  reply.throttled = reply.throttled || measured.throttled;
  reply.unheld = reply.unheld || measured.unheld;
  if (!measured.untimed_work.empty()) fail(reply, FindingKind::untimed_work, measured.untimed_work);
  if (host_.collect == nullptr) return status;
  for (int64_t i = calls.count - calls.distinct(); i < calls.count && status == KG_OK; ++i)
    status = collect(calls.frame(i));
  device_.synchronize();
  return status;
}

Reply Session::call(CallRequest& request) {
  context_.takes_notes = !request.timed;
  if (request.params) context_.set_params(std::move(*request.params));
  buffers_.upload(request.uploads);
  context_.workspace.reuses_larger = request.timed;
  context_.workspace.soil(request.dirt);
  context_.workspace.use_faint_canary(request.dirt != 0xFF);
  MeasureOptions options{.clock = request.clock, .cold = request.cold};
  options.only_watches = !request.timed;
  for (const int32_t buffer : request.late_inputs)
    options.late_inputs.push_back(buffers_.data(buffer));
  tensors_changed();
  if (request.allocation_poison && host_.guard_allocations != nullptr)
    host_.guard_allocations(*request.allocation_poison);

  const OtherThreads others;
  Reply measured;
  const int usual_rounding = std::fegetround();
  if (request.rounding) std::fesetround(*request.rounding);
  const int status = measure(Calls(), std::move(options), measured);
  if (request.rounding) std::fesetround(usual_rounding);
  device_.synchronize();
  buffers_.download(request.downloads);
  const uint64_t fingerprint = buffers_.fingerprint(context_.frame(0).results);

  Reply reply = reply_for(status);
  reply.fingerprint = fingerprint;
  reply.seconds = measured.seconds;
  reply.throttled = measured.throttled;
  reply.threaded = others.seconds() > 5e-6 + 0.02 * reply.seconds;
  reply.unheld = measured.unheld;
  if (!std::exchange(called_, true) || request.audit)
    reply.peak_bytes = device_.peak_memory(host_.peak_bytes != nullptr ? host_.peak_bytes() : 0);
  if (reply.ok() && measured.failure) fail(reply, *measured.failure, measured.message);
  if (auto damage = context_.workspace.damage())
    fail(reply, FindingKind::out_of_bounds, std::move(*damage));
  if (request.timed || !reply.ok()) return reply;

  // The next step's upload would hide a write to these; weights are too large to read back each
  // time.
  const auto is_due = [&](int32_t buffer) {
    return request.audit || std::ranges::count(request.uploads, buffer) > 0;
  };
  if (const auto name = buffers_.changed_read_only(is_due))
    fail(reply, FindingKind::input_modified,
         "this step or an earlier one wrote to the input " + *name);
  return reply;
}

// The checks between samples evict them, which would favour whichever side goes second.
void Session::warm_tensors(const Calls& calls) {
  std::set<int32_t> buffers;
  std::vector<std::span<std::byte>> memory;
  for (int64_t i = 0; i < calls.distinct(); ++i) {
    for (const TensorRef& tensor : context_.frame(calls.frame(i)).tensors) {
      // A kernel may read its own packed copy of a constant, which could not be warmed alike.
      if (!tensor.constant && buffers.insert(tensor.buffer).second)
        memory.push_back(buffers_.data(tensor.buffer));
    }
  }
  device_.warm_caches(memory);
}

Reply Session::sample(const SampleRequest& request) {
  context_.takes_notes = false;
  uncollected_.clear();
  if (request.inputs_changed) buffers_.upload();
  const Calls all{request.ring_start, request.ring_frames, request.first_frame, request.calls};
  std::vector<int32_t> poisoned;
  for (int64_t i = 0; i < all.distinct(); ++i) {
    for (const int32_t buffer : context_.frame(all.frame(i)).results) {
      if (std::ranges::find(poisoned, buffer) != poisoned.end()) continue;
      buffers_.fill(buffer, request.poison);
      poisoned.push_back(buffer);
    }
  }
  context_.workspace.soil(request.poison | 1);
  if (!request.cold) warm_tensors(all);

  // Restoring and evicting happen off the clock, so such calls are timed one by one.
  const bool in_place = !context_.frame(0).restores.empty();
  const int64_t together = in_place || request.cold ? 1 : request.calls;
  Reply measured;
  int status = KG_OK;
  for (int64_t done = 0; done < request.calls && status == KG_OK; done += together) {
    const Calls some{all.ring_start, all.ring_frames, (all.first + done) % all.ring_frames,
                     together};
    for (const BufferCopy& restore : context_.frame(some.frame(0)).restores) buffers_.copy(restore);
    if (in_place || (request.inputs_changed && done == 0)) tensors_changed();
    status = measure(some, {.clock = request.clock, .cold = request.cold}, measured);
  }
  const size_t checked = request.ring_start + request.checked_frame;
  for (const BufferCopy& snapshot : context_.frame(checked).snapshots) buffers_.copy(snapshot);
  measured.unchecked = std::ranges::count(uncollected_, checked) > 0;
  return status == KG_OK ? measured : reply_for(status);
}

}  // namespace kg
