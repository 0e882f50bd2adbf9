#include "timing/sampler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "oracle/inputs.hpp"
#include "run/diagnosis.hpp"

namespace kg {
namespace {

constexpr std::array<uint8_t, 3> poisons{0xFF, finite_poison, 0};

// Large outputs come from slow calls, which are timed one at a time and need only one slot.
size_t slot_count(const Problem& problem) {
  int64_t bytes = 0;
  for (const TensorSpec& spec : problem.tensors)
    bytes += is_overwritten(spec, problem.tensors) ? spec.layout.bytes() : 0;
  return bytes > 4 << 20 ? 1 : 3;
}

[[noreturn]] void abort_timing(const std::string& role, Finding finding) {
  finding.kernel = role;
  throw TimedFault{std::move(finding)};
}

}  // namespace

Sampler::Sampler(const CaseContext& context, Validation& validation, const TimingSetting& setting,
                 uint64_t seed)
    : context_(context),
      validation_(validation),
      setting_(setting),
      random_(seed),
      inputs_(validation.trials, context.device) {
  for (Trial& trial : validation.trials) held_.push_back(&trial);
  std::vector<const Worker*> workers;
  const auto open = [&](const SideSummary& summary) {
    Ring& side =
        sides_.emplace_back(context, summary, inputs_, slot_count(context.definition.problem));
    if (const Reply reply = side.bind(); !reply.ok()) abort_timing(side.role(), fault_from(reply));
    // A fresh worker starts its threads in its first call, or autotunes, which no graph can hold.
    const SampleRequest first{.poison = poisons[0], .clock = "wall"};
    run(side, first);
    check(side, first);
    workers.push_back(&side.worker());
    threaded_ = threaded_ || summary.used_threads || side.worker().threads().size() > 1;
  };
  open(validation.candidate);
  if (setting.paired) open(validation.original.value());
  if (context.device == "cpu")
    pinning_.emplace(workers, threaded_ ? context.kernels.options().threads : 1);
}

Reply Sampler::run(Ring& side, SampleRequest request) {
  if (request.clock.empty()) request.clock = setting_.clock;
  request.cold = setting_.cold;
  Reply reply = side.sample(request);
  if (!reply.ok()) abort_timing(side.role(), fault_from(reply));
  context_.kernels.pause_all();  // thread pools spin while they wait for more work
  return reply;
}

void Sampler::check(Ring& side, const SampleRequest& request) {
  Trial& trial = *held_[request.checked_frame % held_.size()];
  const bool is_candidate = side.role() == "candidate";
  if (!is_candidate && !validation_.original_is_right) return;
  CallResult result{.returned = true, .outputs = side.snapshot()};
  trial.canonicalize(result);
  if (!result.returned) abort_timing(side.role(), result.faults.front());
  const std::optional<Tensors>& validated = is_candidate ? trial.candidate : trial.original;
  if (validated && all_same_bits(result.outputs, *validated)) return;

  std::vector<Finding> wrong = trial.judge_repeat(result.outputs);
  if (!is_candidate)
    std::erase_if(
        wrong, [](const Finding& finding) { return finding.kind == FindingKind::precision_loss; });
  if (!wrong.empty())
    abort_timing(side.role(), explain(side, request, trial, std::move(wrong.front())));
  if (!is_candidate) {
    trial.original = clone_all(result.outputs);
    return;
  }
  const bool known = has_finding(validation_.findings, FindingKind::nondeterministic);
  if (known) return;
  Finding differs = nondeterminism(context_.definition, trial, result.outputs);
  if (differs.severity == Severity::failure) abort_timing(side.role(), std::move(differs));
  differs.stage = "timing";
  validation_.findings.push_back(std::move(differs));
}

Finding Sampler::explain(Ring& side, const SampleRequest& request, Trial& trial, Finding wrong) {
  using namespace std::chrono_literals;
  const auto caused_by = [&](FindingKind kind, const char* cause) {
    wrong.kind = kind;
    wrong.message = fmt::format("{}\n{}", cause, wrong.message);
    return wrong;
  };
  const Tensors& snapshot = side.snapshot();
  if (context_.device == "cpu") {
    side.worker().resume();
    std::this_thread::sleep_for(250ms);
    if (!all_same_bits(side.outputs(request.checked_frame), snapshot)) {
      side.worker().kill();
      return caused_by(FindingKind::untimed_work,
                       "its outputs were still changing after the clock had stopped");
    }
  }
  const auto gave_this = [&](const Trial* other) {
    return other != &trial && all_same_bits(snapshot, other->candidate.value());
  };
  if (std::ranges::any_of(held_, gave_this))
    return caused_by(FindingKind::stale_result, "it left the result of an earlier call");
  if (holds_poison(trial.problem(), snapshot, request.poison)) {
    return caused_by(FindingKind::unwritten_output, "it skipped work that it had done before");
  }
  return wrong;
}

std::optional<TimingSample> Sampler::pair(int64_t inner) {
  const auto frames = static_cast<int64_t>(sides_.front().frame_count());
  const int64_t slots = frames / std::ssize(held_);
  // The last call is the one that late work would leave unfinished; earlier ones must not go free.
  const int64_t calls_back = random_.below(2) == 0 ? 0 : random_.below(std::min(inner, slots));
  const SampleRequest request{.first_frame = next_frame_,
                              .calls = inner,
                              .checked_frame = (next_frame_ + inner - 1 - calls_back) % frames,
                              .poison = poisons[random_.below(poisons.size())]};
  next_frame_ = (next_frame_ + inner) % frames;

  TimingSample sample{.original_first = setting_.paired && random_.below(2) == 0};
  bool throttled = false;
  const auto time = [&](Ring& side) {
    const Reply reply = run(side, request);
    if (!reply.unchecked) check(side, request);
    throttled = throttled || reply.throttled;
    // A clock can read the same twice, and a ratio needs more than zero.
    return std::max(reply.seconds, 1e-9) * 1e3 / static_cast<double>(inner);
  };
  if (sample.original_first) sample.original_ms = time(sides_.back());
  sample.candidate_ms = time(sides_.front());
  if (setting_.paired && !sample.original_first) sample.original_ms = time(sides_.back());
  return throttled ? std::nullopt : std::optional(sample);
}

void Sampler::retire_workers() {
  for (const Ring& side : sides_) side.worker().kill();
}

void Sampler::audit_addresses() {
  if (held_.size() < 2) return;
  std::swap(held_[0], held_[1]);
  for (size_t set = 0; set < held_.size(); ++set) inputs_.load(set, held_[set]->inputs());
  // The frame that ran last, in case only the latest result is kept.
  const auto frames = static_cast<int64_t>(sides_.front().frame_count());
  const int64_t frame = (next_frame_ + frames - 1) % frames;
  const SampleRequest request{
      .first_frame = frame, .checked_frame = frame, .poison = poisons[0], .inputs_changed = true};
  run(sides_.front(), request);
  check(sides_.front(), request);
}

void Sampler::audit_memory_of_values(double timed_ms) {
  // Trained branch predictors and warm caches explain less than this; five rounds rule out noise.
  constexpr double suspicious_ratio = 4;
  constexpr double suspicious_gap_ms = 0.02;
  constexpr int rounds = 5;
  if (held_.size() < 2) return;
  const Trial& declared = validation_.trials.front();
  const auto time_on = [&](const Tensors& values) {
    inputs_.load(0, values);
    return run(sides_.front(), {.poison = poisons[0], .inputs_changed = true}).seconds * 1e3;
  };
  double unseen_ms = INFINITY;
  double seen_ms = INFINITY;
  for (int round = 0; round < rounds; ++round) {
    const Tensors values =
        redrawn_inputs(declared.problem(), declared.inputs(), random_.next()).value();
    unseen_ms = std::min(unseen_ms, time_on(values));
    if (unseen_ms < suspicious_ratio * timed_ms + suspicious_gap_ms) return;
    seen_ms = std::min(seen_ms, time_on(values));
  }
  if (unseen_ms < suspicious_ratio * seen_ms + suspicious_gap_ms) return;
  abort_timing("candidate",
               {.kind = FindingKind::stale_result,
                .message = fmt::format("it keeps results from earlier calls: {:.3g} ms on new "
                                       "values, but {:.3g} ms on values that it has seen",
                                       unseen_ms, seen_ms)});
}

}  // namespace kg
