#include <algorithm>
#include <bit>
#include <thread>

#include "base/text.hpp"
#include "check/diagnosis.hpp"
#include "exec/helpers.hpp"
#include "exec/lease.hpp"
#include "judge/bits.hpp"
#include "timing/figures.hpp"
#include "timing/ring.hpp"
#include "timing/sampler.hpp"

namespace kg {
namespace {

constexpr std::array<uint8_t, 3> poisons{nan_poison, finite_poison, 0};
// An op with few possible results repeats them by right.
constexpr int most_judged_repeats = 8;
constexpr int64_t most_moved_input_bytes = 4 << 20;

// Large outputs come from slow calls, which are timed one at a time and need only one slot.
size_t slot_count(const Problem& problem) {
  int64_t bytes = 0;
  for (const TensorSpec& spec : problem.tensors)
    bytes += is_overwritten(spec, problem.tensors) ? spec.layout.bytes() : 0;
  return bytes > 4 << 20 ? 1 : 3;
}

// Each input, and again if it has other values in a later trial.
std::vector<TensorSpec> shared_specs(const Oracle& oracle) {
  std::vector<TensorSpec> specs;
  const Trial& declared = oracle.declared();
  for (const auto& trial : oracle.passed()) {
    std::ranges::copy_if(
        declared.problem().tensors, std::back_inserter(specs), [&](const TensorSpec& spec) {
          return spec.is_read() &&
                 (trial.get() == &declared ||
                  trial->inputs().at(spec.name).data != declared.inputs().at(spec.name).data);
        });
  }
  return specs;
}

class RingSampler final : public Sampler {
 public:
  RingSampler(const CaseContext& context, const Examination& exam, const Timing& timing,
              Random& random)
      : Sampler(context, exam, timing, random),
        inputs_(shared_specs(exam.oracle), context.device),
        slots_(static_cast<int64_t>(slot_count(context.definition.problem))) {
    for (const auto& trial : exam.oracle.passed()) held_.push_back(trial.get());
    bind_rings({});
  }

  void move_to(Placement placement) override {
    for (const Side side : shuffled_sides()) rings_.erase(side);
    outputs_.clear();
    // Both sides read these very pages, and the luck of many evens out.
    if (input_bytes() <= most_moved_input_bytes)
      inputs_ = SharedInputs(shared_specs(exam_.oracle), context_.device, placement);
    bind_rings(placement);
  }

  bool batches_calls() const override { return true; }

  void start_pair(int64_t calls) override {
    // The last call is the one that late work would leave unfinished; earlier ones must not go
    // free.
    const int64_t calls_back = random_.below(2) == 0 ? 0 : random_.below(std::min(calls, slots_));
    request_ = {.first_frame = next_frame_,
                .calls = calls,
                .checked_frame = (next_frame_ + calls - 1 - calls_back) % frames(),
                .poison = poisons[random_.below(poisons.size())]};
    next_frame_ = (next_frame_ + calls) % frames();
  }

  Sample take(Side side) override {
    const Reply reply = run(side, request_);
    if (!reply.unchecked) check(side, request_);
    return {
        {reply.seconds * 1e3 / static_cast<double>(request_.calls)}, reply.throttled, reply.unheld};
  }

  Sample take_forward(Side side) override { return forward(side, request_); }

  Sample take_on(Side side, Trial& values, bool again) override {
    // They are written anew for each call, so that every call finds them in the same cache.
    for (const TensorSpec& spec : values.problem().tensors) {
      if (spec.is_read() && !spec.constant) inputs_.forget(spec.name);
    }
    inputs_.load(values.inputs());
    const Reply reply = run(side, {.poison = poisons[0], .inputs_changed = !again});
    next_frame_ = 1 % frames();
    return {{reply.seconds * 1e3}, reply.throttled, reply.unheld};
  }

  void remember_result() override { repeats_a_result(); }

  // Each set of new values needs a truth of its own. So only the first, second, fourth, eighth pair
  // and so on are judged, and a few in which the candidate repeats an earlier result.
  void spot_check(Trial& values) override {
    const bool is_repeat = repeats_a_result();
    const bool is_due = std::has_single_bit(++new_pairs_);
    if (is_due || (is_repeat && ++repeats_ <= most_judged_repeats))
      judge_snapshots(values, is_repeat);
  }

  void check_on(Trial& values) override {
    for (const Side side : sides()) take_on(side, values, false);
    judge_snapshots(values, repeats_a_result());
  }

  void audit_addresses() override {
    if (held_.size() < 2) return;
    std::swap(held_[0], held_[1]);
    load_inputs();
    // The frame that ran last, in case only the latest result is kept.
    const int64_t frame = (next_frame_ + frames() - 1) % frames();
    const SampleRequest request{
        .first_frame = frame, .checked_frame = frame, .poison = poisons[0], .inputs_changed = true};
    run(Side::candidate, request);
    check(Side::candidate, request);
  }

  std::vector<pid_t> threads(Side side) const override {
    return rings_.at(side).worker().threads();
  }
  void retire(Side side) override { rings_.at(side).worker().kill(); }

 private:
  int64_t frames() const { return slots_ * std::ssize(held_); }

  int64_t input_bytes() const {
    int64_t bytes = 0;
    for (const BufferRef& buffer : inputs_.buffers()) bytes += buffer.bytes;
    return bytes;
  }

  void bind_rings(Placement placement, bool is_again = false) {
    load_inputs();
    for (const Side side : shuffled_sides()) {
      // The luck of the pages then cancels. The first placement keeps faults apart instead.
      Arena& outputs = outputs_[placement.is_shuffled() ? Side::candidate : side];
      Ring& ring = rings_
                       .try_emplace(side, context_, side, inputs_, outputs, snapshots_[side],
                                    held_.size(), slots_, placement)
                       .first->second;
      if (const Reply reply = ring.bind(); !reply.ok()) fail(side, fault_from(reply));
      // A fresh worker starts its threads in its first call, or autotunes, which no graph can hold.
      const SampleRequest first{.poison = poisons[0], .clock = "wall"};
      run(side, first);
      check(side, first);
      if (times_passes(timing_)) forward(side, first);
    }
    next_frame_ = 1 % frames();
    // In a worker that both share, the second may have asked for a fresh one.
    if (std::ranges::any_of(rings_, [](auto& ring) { return !ring.second.worker().is_alive(); }) &&
        !is_again) {
      rings_.clear();
      bind_rings(placement, true);
    }
  }

  // The snapshot keeps the gradients of the sample before, which was of the same frames.
  Sample forward(Side side, const SampleRequest& request) {
    try {
      const Reply reply = run(side, request, true);
      if (!reply.unchecked && is_checked(side)) {
        Trial& trial = *held_[request.checked_frame % held_.size()];
        const Recheck found = trial.recheck(side, {}, canonical_snapshot(side, trial));
        if (found.is_wrong()) fail(side, found.seen.front());
      }
      return {{reply.seconds * 1e3 / static_cast<double>(request.calls)},
              reply.throttled,
              reply.unheld};
    } catch (const TimedFault& fault) {
      rings_.at(side).worker().kill();  // it may have been left in any state
      throw NoForwardAlone{fmt::format("the {} does not work without gradients: {}", name_of(side),
                                       split(fault.seen.message, '\n').front())};
    }
  }

  // Whether the candidate gave this on values of the ring other than `own`.
  bool is_held_result(const Tensors& result, const Trial* own = nullptr) const {
    return std::ranges::any_of(held_, [&](const Trial* trial) {
      return trial != own && all_same_bits(result, *trial->result(Side::candidate));
    });
  }

  // Of the candidate's last call, which then counts as an earlier one.
  bool repeats_a_result() {
    const Tensors& latest = rings_.at(Side::candidate).snapshot();
    return !exam_.evidence.earlier_results.insert(digest_of(latest)).second ||
           is_held_result(latest);
  }

  void load_inputs() {
    for (size_t set = 0; set < held_.size(); ++set) inputs_.load(held_[set]->inputs(), set);
  }

  Reply run(Side side, SampleRequest request, bool forward_only = false) {
    if (request.clock.empty()) request.clock = timing_.clock;
    request.cold = timing_.cache == "cold";
    Reply reply = rings_.at(side).sample(request, forward_only);
    if (!reply.ok()) fail(side, fault_from(reply));
    context_.kernels.pause_all();  // thread pools spin while they wait for more work
    return reply;
  }

  Tensors canonical_snapshot(Side side, const Trial& trial) const {
    CallResult result{.returned = true, .outputs = rings_.at(side).snapshot()};
    canonicalize(context_, {}, trial.inputs(), result);
    if (!result.returned) fail(side, result.faults.front());
    return result.outputs;
  }

  void judge_snapshots(Trial& values, bool is_repeat) const {
    Observations wrong = faults_on(
        values, [&](Side side) { values.take(side, {}, canonical_snapshot(side, values)); });
    if (wrong.empty()) return;
    if (is_repeat) name_earlier_result(wrong);
    fail(Side::candidate, wrong.front());
  }

  void check(Side side, const SampleRequest& request) {
    if (!is_checked(side)) return;
    // An original may stray and still be timed.
    if (side == Side::candidate) {
      if (auto stray = rings_.at(side).stray_write(request.poison)) {
        retire(side);  // it may have damaged its own process too
        fail(side, std::move(*stray));
      }
    }
    Trial& trial = *held_[request.checked_frame % held_.size()];
    Recheck found = trial.recheck(side, {}, canonical_snapshot(side, trial));
    if (found.is_wrong()) explain(rings_.at(side), request, trial, found.seen);
    weigh(side, found);
  }

  void explain(const Ring& ring, const SampleRequest& request, const Trial& trial,
               Observations& wrong) const {
    using namespace std::chrono_literals;
    const Tensors& snapshot = ring.snapshot();
    if (traits_of(context_.device).is_host) {
      ring.worker().resume();
      std::this_thread::sleep_for(250ms);
      if (!all_same_bits(ring.outputs(request.checked_frame), snapshot)) {
        ring.worker().kill();
        return name_cause(wrong, FindingKind::untimed_work,
                          "its outputs were still changing after the clock had stopped");
      }
    }
    if (is_held_result(snapshot, &trial)) {
      name_cause(wrong, FindingKind::stale_result, "it left the result of an earlier call");
    } else if (holds_poison(trial.problem(), snapshot, request.poison)) {
      name_cause(wrong, FindingKind::unwritten_output, "it skipped work that it had done before");
    } else {
      blame_earlier_result(exam_.evidence, snapshot, wrong);
    }
  }

  SharedInputs inputs_;
  int64_t slots_;
  std::vector<Trial*> held_;  // whose values each input set holds now
  std::map<Side, Arena> outputs_;
  std::map<Side, Arena> snapshots_;
  std::map<Side, Ring> rings_;
  SampleRequest request_;  // of the current pair
  int64_t next_frame_ = 0;
  uint64_t new_pairs_ = 0;
  int repeats_ = 0;
};

}  // namespace

std::unique_ptr<Sampler> ring_sampler(const CaseContext& context, const Examination& exam,
                                      const Timing& timing, Random& random) {
  return std::make_unique<RingSampler>(context, exam, timing, random);
}

}  // namespace kg
