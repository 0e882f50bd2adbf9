#include "timing/timing.hpp"

#include "suite/sequence.hpp"
#include "timing/round.hpp"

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
  if (!is_sequence(one)) return timing;

  for (const Stage& stage : stages_of(one, one.candidate))
    timing.phases.push_back({stage.phase, stage.length});
  // With one stage, the total is no second chance of a false verdict.
  if (timing.phases.size() > 1) timing.alpha /= static_cast<double>(timing.phases.size() + 1);
  timing.phases.push_back({std::string(total_phase), exam.sides.candidate->steps().back().end()});
  return timing;
}

// Calls visit(lead, timed) for the case or, if it has any, for each phase.
void for_each_slower(const Timing& timing, const auto& visit) {
  if (timing.phases.empty() && timing.verdict == TimingVerdict::slower) visit("", timing);
  for (const PhaseTiming& phase : timing.phases) {
    if (phase.verdict == TimingVerdict::slower) visit(phase.name + " is ", phase);
    if (timing.phases.size() == 2) return;  // its one stage is the total
  }
}

// Each process has a speed of its own, worth a percent or two and rarely more, so a slowdown counts
// only when fresh workers show it again: once if it is gross, and twice otherwise.
bool needs_confirming(const Timing& timing) {
  bool gross = false;
  for_each_slower(timing,
                  [&](const auto&, const auto& timed) { gross |= timed.round.speedup < 0.8; });
  return timing.verdict == TimingVerdict::slower && timing.earlier_rounds.size() < (gross ? 1 : 2);
}

void add_slowdowns(const Timing& timing, Evidence& evidence) {
  const auto percent = [](double speedup) { return 100 * (1 / speedup - 1); };
  for_each_slower(timing, [&](const std::string& lead, const auto& timed) {
    const Interval& interval = timed.round.speedup_interval.value();
    const Observation slowdown{
        .kind = FindingKind::slower,
        .message = fmt::format(
            "{:.1f}% slower than the original (between {:.1f}% and {:.1f}%), where {:g}% is "
            "tolerated: {:.4g} ms against {:.4g} ms, in {} separate pairs of processes",
            percent(timed.round.speedup.value()), percent(interval.high), percent(interval.low),
            timing.max_slowdown, timed.candidate.median_ms, timed.original.value().median_ms,
            timing.earlier_rounds.size() + 1),
        .circumstance =
            evidence.original_is_right ? Circumstance::none : Circumstance::original_is_wrong};
    evidence.add({slowdown}, "timing", lead);
  });
}

void take_rounds(const CaseContext& context, const Examination& exam, Timing timing) {
  const Case& one = context.definition;
  for (;;) {
    Random random(derive_seed(one.seed + timing.earlier_rounds.size(), one.id));
    const std::unique_ptr<Sampler> sampler =
        (is_sequence(one) ? step_sampler : ring_sampler)(context, exam, timing, random);
    take_round(context, exam, *sampler, random, timing);
    if (timing.round.samples.empty()) {
      return exam.evidence.add(
          {{FindingKind::skipped,
            fmt::format("all {} timing samples were discarded: the device was throttled, or its "
                        "stream could not be held",
                        timing.discarded_samples)}});
    }
    // A simulator's calls have been checked, but its times are made up.
    if (context.kernels.is_simulated(context.device)) return sampler->audit_addresses();
    if (!needs_confirming(timing)) {
      sampler->audit_addresses();
      add_slowdowns(timing, exam.evidence);
      exam.evidence.figures.timing = std::move(timing);
      return;
    }
    timing.earlier_rounds.push_back(std::exchange(timing.round, {}));
    for (PhaseTiming& phase : timing.phases)
      phase.earlier_rounds.push_back(std::exchange(phase.round, {}));
    for (const Side side : sampler->sides()) sampler->retire(side);
  }
}

}  // namespace

void time_pairs(const CaseContext& context, const Examination& exam, double alpha) {
  // A ring takes over their workers, and needs the memory.
  if (!is_sequence(context.definition)) exam.sides.release(exam.evidence);
  for (bool paired = exam.evidence.original_runs; !exam.is_settled(); paired = false) {
    try {
      return take_rounds(context, exam, blank_timing(context, exam, alpha, paired));
    } catch (TimedFault& fault) {
      Observation& seen = fault.seen;
      seen.stage = "timing";
      seen.message.insert(0, seen.where ? "while timed, at " : "while timed, ");
      exam.evidence.seen.push_back(seen.side == Side::original ? lost_original(seen) : seen);
    }
  }
}

}  // namespace kg
