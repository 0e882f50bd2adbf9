#include "timing/timing.hpp"

#include "ops/gradients.hpp"
#include "suite/sequence.hpp"
#include "timing/figures.hpp"
#include "timing/pairs.hpp"
#include "timing/placements.hpp"

namespace kg {
namespace {

SideTiming untimed_figures(const SideRecord& record) {
  return {.peak_bytes = record.peak_bytes.value_or(0),
          .compile_ms = record.compile_ms,
          .prepare_ms = record.prepare_ms,
          .first_call_ms = record.first_call_ms};
}

Timing blank_timing(const CaseContext& context, const Examination& exam, double alpha,
                    bool paired) {
  constexpr std::array clock_names{"wall", "device", "graph"};
  const Case& one = context.definition;
  const TimingSpec& spec = one.timing;
  const bool on_host = traits_of(context.device).is_host;
  Timing timing{.alpha = alpha, .values = "repeated"};
  timing.max_slowdown = context.kernels.options().max_slowdown.value_or(
      spec.max_slowdown.value_or(default_max_slowdown));
  timing.clock = clock_names[static_cast<size_t>(on_host ? ClockKind::wall
                                                         : spec.clock.value_or(ClockKind::device))];
  timing.cache = (spec.cache ? spec.cache == CacheState::warm : on_host) ? "warm" : "cold";
  timing.candidate = untimed_figures(exam.sides.candidate->usage().record);
  if (paired) timing.original = untimed_figures(exam.sides.original->usage().record);
  return timing;
}

// Why a case on a device cannot have that device's clock, as far as is known beforehand.
std::string why_on_wall_clock(const Examination& exam, bool paired) {
  for (const Side side : {Side::candidate, Side::original}) {
    if ((paired || side == Side::candidate) && exam.sides[side].usage().record.ran_on == "host")
      return fmt::format("the {} runs on the host", name_of(side));
  }
  return "";
}

bool is_interpreted(const Examination& exam, Side side) {
  return exam.sides[side].usage().record.ran_on == "triton_interpreter";
}

void add_phases(const Examination& exam, Timing& timing) {
  const Case& one = exam.definition;
  std::optional<int64_t> tokens;
  if (is_sequence(one)) {
    for (const Stage& stage : stages_of(one, one.candidate))
      timing.phases.push_back({stage.phase, stage.length});
    tokens = exam.sides.candidate->steps().back().end();
  } else if (has_backward(one.problem)) {
    timing.phases = {{std::string(forward_phase)}, {std::string(backward_phase)}};
  } else {
    return;
  }
  // With one stage, the total is no second chance of a false verdict.
  if (timing.phases.size() > 1) timing.alpha /= static_cast<double>(timing.phases.size() + 1);
  timing.phases.push_back({std::string(total_phase), tokens});
}

// The usual tolerance comes on top of what is accepted.
void allow_for(const Slowdowns& accepted, Timing& timing) {
  if (accepted.empty()) return;
  const auto widened = [&, usual = timing.max_slowdown](std::string_view phase) {
    const auto found = accepted.find(std::string(phase));
    return found == accepted.end() ? usual : compounded(usual, found->second);
  };
  for (PhaseTiming& phase : timing.phases) phase.max_slowdown = widened(phase.name);
  timing.max_slowdown = widened(total_phase);
}

// Calls visit(lead, timed) for the case or, if it has any, for each phase.
void for_each_slower(const Timing& timing, const auto& visit) {
  if (timing.phases.empty() && timing.verdict == TimingVerdict::slower) visit("", timing);
  for (const PhaseTiming& phase : timing.phases) {
    if (phase.verdict == TimingVerdict::slower) visit(phase.name + " is ", phase);
    if (timing.phases.size() == 2) return;  // its one stage is the total
  }
}

void add_slowdowns(const Timing& timing, Evidence& evidence) {
  const auto percent = [](double speedup) { return 100 * (1 / speedup - 1); };
  for_each_slower(timing, [&](const std::string& lead, const auto& timed) {
    const Interval& interval = timed.round.speedup_interval.value();
    const Observation slowdown{
        .kind = FindingKind::slower,
        .message = fmt::format(
            "{:.1f}% slower than the original (between {:.1f}% and {:.1f}%), where {:g}% is "
            "tolerated: {:.4g} ms against {:.4g} ms, over {} placements",
            percent(timed.round.speedup.value()), percent(interval.high), percent(interval.low),
            timing.tolerated(timed), timed.candidate.median_ms, timed.original.value().median_ms,
            placement_speedups(timed.round.samples).size()),
        .circumstance =
            evidence.original_is_right ? Circumstance::none : Circumstance::original_is_wrong};
    evidence.add({slowdown}, "timing", lead);
  });
}

void measure(const CaseContext& context, const Examination& exam, Timing timing,
             int64_t most_queued_calls) {
  const Case& one = context.definition;
  Random random(derive_seed(one.seed, one.id));
  const std::unique_ptr<Sampler> sampler =
      (is_sequence(one) ? step_sampler : ring_sampler)(context, exam, timing, random);
  take_placements(context, exam, *sampler, random, timing, most_queued_calls);
  if (timing.round.samples.empty()) {
    exam.evidence.add(
        {{FindingKind::skipped,
          fmt::format("all {} timing samples were discarded: the device was throttled",
                      timing.discarded_samples)}});
  } else if (!context.kernels.is_simulated(context.device)) {
    add_slowdowns(timing, exam.evidence);
    exam.evidence.figures.timing = std::move(timing);
  }
}

}  // namespace

void time_pairs(const CaseContext& context, const Examination& exam, double alpha) {
  if (is_interpreted(exam, Side::candidate) ||
      (exam.evidence.original_runs && is_interpreted(exam, Side::original))) {
    exam.evidence.add({{.kind = FindingKind::skipped, .circumstance = Circumstance::interpreted}});
    return;
  }
  // A ring takes over their workers, and needs the memory.
  if (!is_sequence(context.definition)) exam.sides.release(exam.evidence);
  exam.oracle.declared().wait_for_digests();
  const Kernels::Turn alone(context.kernels, true);
  std::string passes_not_timed;
  std::string clock_reason = why_on_wall_clock(exam, exam.evidence.original_runs);
  // A held stream queues about a thousand launches, and a call may make several.
  int64_t most_queued_calls = 256;
  for (bool paired = exam.evidence.original_runs; !exam.is_settled();) {
    Timing timing = blank_timing(context, exam, alpha, paired);
    if (!clock_reason.empty() && timing.clock != "wall") {
      timing.clock = "wall";
      timing.clock_reason = clock_reason;
    }
    timing.passes_not_timed = passes_not_timed;
    if (passes_not_timed.empty()) add_phases(exam, timing);
    allow_for(exam.evidence.figures.accepted, timing);
    try {
      return measure(context, exam, std::move(timing), most_queued_calls);
    } catch (const CannotHold& failure) {
      most_queued_calls = failure.inner / 4;
      if (failure.inner == 1) {
        clock_reason =
            fmt::format("the {} waits for the device, or launches more than it can queue",
                        name_of(failure.side));
      }
    } catch (NoForwardAlone& refusal) {
      passes_not_timed = std::move(refusal.why);
    } catch (TimedFault& fault) {
      Observation& seen = fault.seen;
      seen.stage = "timing";
      seen.message.insert(0, seen.where ? "while timed, at " : "while timed, ");
      exam.evidence.seen.push_back(seen.side == Side::original ? lost_original(seen) : seen);
      paired = false;
    }
  }
}

}  // namespace kg
