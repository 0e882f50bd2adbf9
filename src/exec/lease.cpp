#include "exec/lease.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

// Allocators keep less than this for their own ends.
constexpr int64_t notable_bytes = 32 << 20;
constexpr int64_t most_leaked_bytes = 512 << 20;

}  // namespace

Observation fault_from(const Reply& reply) {
  if (!reply.unsupported)
    return {.kind = reply.failure.value_or(FindingKind::kernel_error),
            .message = reply.message,
            .circumstance = reply.accident ? Circumstance::accident : Circumstance::none};
  return {.kind = FindingKind::kernel_error,
          .message = "says that it does not support this case" +
                     (reply.message.empty() ? "" : ": " + reply.message),
          .circumstance = Circumstance::unsupported};
}

Reply Lease::bind(BindRequest request, std::span<const int> arenas, Placement placement,
                  bool has_prepared) {
  request.is_exact = kernel_.is_sanitized();
  const bool is_own = request.is_exact || (placement.is_shuffled() && kernel_.starts_quickly);
  const bool is_again = placement.is_shuffled() && !is_own;
  request.shuffle = placement.seed;
  request.measures_memory = placement.measures_memory;
  request.renews_pages =
      is_again && !placement.measures_memory && traits_of(kernel_.device).is_host;
  for (;;) {
    Reply reply;
    take(is_own ? kernels_.own_worker(kernel_, reply) : kernels_.worker(kernel_, reply));
    if (!process_) return reply;
    const int64_t held = worker().state().private_bytes;
    if (!is_again || !history_.is_reused) process_->bytes_before_placements = held;
    // A prepare may leak by right, as nothing asks for a release.
    const bool is_full = held - process_->bytes_before_placements > most_leaked_bytes;
    if (!is_full) reply = worker().request(request, kernels_.limits(true), arenas);
    const bool is_refused =
        reply.failure == FindingKind::kernel_error || reply.failure == FindingKind::out_of_memory;
    if (!has_prepared || !history_.is_reused || !(is_full || is_refused)) return reply;
    worker().kill();
  }
}

void Lease::take(std::shared_ptr<SharedWorker> process) {
  process_ = std::move(process);
  if (!process_) return;
  history_ = {!process_->has_run.empty(), process_->has_run.contains(&kernel_),
              process_->leftovers};
  process_->has_run.insert(&kernel_);
  before_ = worker().state();
  if (!history_.is_reused) process_->noted_bytes = before_.private_bytes;
}

void Lease::count_run() {
  if (runs_++ == 0) after_first_run_ = worker().state();
}

// What would break the next case: a changed floating-point mode, a timer, or a leak at every call.
// The worker is then replaced.
std::vector<std::string> Lease::lasting_damage(const ProcessState& now) const {
  const auto grows_each_run = [&](int64_t ProcessState::*count, int64_t step) {
    return runs_ > 2 && now.*count - after_first_run_.*count >= step * (runs_ - 1);
  };
  std::vector<std::string> damage;
  if (now.rounding != before_.rounding) damage.emplace_back("the rounding mode changed");
  if (now.flushes != before_.flushes) damage.emplace_back("flush-to-zero changed");
  if (now.traps != before_.traps) damage.emplace_back("floating-point traps changed");
  if (now.timers > before_.timers) damage.emplace_back("a timer running");
  if (grows_each_run(&ProcessState::threads, 1)) damage.emplace_back("more threads at each call");
  if (grows_each_run(&ProcessState::free_descriptor, 1) ||
      now.free_descriptor - before_.free_descriptor >= 64)
    damage.emplace_back("ever more descriptors open");
  if (grows_each_run(&ProcessState::private_bytes, notable_bytes))
    damage.push_back(format_bytes(now.private_bytes - before_.private_bytes) +
                     " of memory unfreed");
  return damage;
}

// Thread pools and caches are left on purpose, so these matter only if a later case fails.
void Lease::note_leftovers(const ProcessState& now) {
  const auto note = [&](Leftover::Kind kind, std::string what) {
    history_.left.push_back({kind, std::move(what), case_id_, kernel_.report_key});
    // The first and the latest of each kind are enough to name.
    std::vector<Leftover>& all = process_->leftovers;
    if (std::ranges::count(all, kind, &Leftover::kind) < 2) all.emplace_back().kind = kind;
    *std::ranges::find(all.rbegin(), all.rend(), kind, &Leftover::kind) = history_.left.back();
  };
  if (now.threads > before_.threads) note(Leftover::Kind::threads, "a thread running");
  if (now.free_descriptor > before_.free_descriptor)
    note(Leftover::Kind::descriptors, "descriptors open");
  // Small leaks add up.
  if (now.private_bytes - process_->noted_bytes >= notable_bytes / 4) {
    note(Leftover::Kind::memory, "memory unfreed");
    process_->noted_bytes = now.private_bytes;
  }
}

void Lease::start_ending() {
  // A worker answers one request at a time, and the other role's may come first.
  if (is_alive() && !process_->has_several_roles) send_release();
}

void Lease::send_release() {
  if (!std::exchange(is_ending_, true)) worker().send(ReleaseRequest{});
}

Observations Lease::end() {
  if (!is_alive()) return {};
  send_release();
  Observations seen;
  if (const Reply reply = worker().receive(kernels_.limits(false)); !reply.ok()) {
    seen.emplace_back(fault_from(reply)).message.insert(0, "on release, ");
  } else if (const auto damage = lasting_damage(worker().state()); !damage.empty()) {
    worker().kill();
    seen.push_back({FindingKind::leftover_state,
                    fmt::format("it leaves {}, which can break whatever runs next in its process",
                                join(damage, " and "))});
  } else {
    note_leftovers(worker().state());
  }
  process_.reset();
  return seen;
}

}  // namespace kg
