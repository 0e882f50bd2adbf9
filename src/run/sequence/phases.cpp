#include "run/sequence/phases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "timing/figures.hpp"
#include "timing/pinning.hpp"
#include "timing/rounds.hpp"

namespace kg {
namespace {

// A run is many calls, so a few of them make steady quartiles.
constexpr int64_t ample_runs = 15;
constexpr int64_t most_runs = 500;

struct OriginalFailed {
  Finding finding;
};

// In the order of the phases: each stage's, and then the total.
std::vector<double> phase_ms(const Replay& run) {
  std::vector<double> times;
  times.reserve(run.stage_seconds.size() + 1);
  for (const double seconds : run.stage_seconds) times.push_back(std::max(seconds, 1e-9) * 1e3);
  times.push_back(std::accumulate(times.begin(), times.end(), 0.0));
  return times;
}

bool looks_slower(const PhaseTiming& phase, double max_slowdown) {
  return phase.round.speedup.value_or(1) * (1 + max_slowdown / 100) < 1;
}

class PhaseTimer {
 public:
  PhaseTimer(const CaseContext& context, const Contestant& candidate,
             const std::optional<Contestant>& original, Validation& validation, double alpha)
      : context_(context),
        candidate_(candidate),
        original_(original),
        validation_(validation),
        random_(derive_seed(context.definition.seed, context.definition.id)),
        timing_(blank_timing(context, validation, alpha, original.has_value())),
        setting_{.clock = timing_.clock, .cold = timing_.cache == "cold"} {
    int64_t tokens = 0;
    for (const Stage& stage : stages_of(context.definition, context.definition.candidate)) {
      timing_.phases.push_back({stage.phase, stage.length});
      tokens += stage.length;
    }
    // With one stage, the total is no second chance of a false verdict.
    if (timing_.phases.size() > 1) timing_.alpha /= static_cast<double>(timing_.phases.size() + 1);
    timing_.phases.push_back({std::string(total_phase), tokens});
  }

  std::optional<Timing> time(Script& script) {
    if (context_.kernels.is_simulated(context_.device)) {
      take_pair();
      return std::nullopt;  // its calls have been checked, but its times are made up
    }
    for (take_round(); needs_confirming(); take_round()) {
      timing_.verdict.reset();
      timing_.earlier_rounds.push_back(std::exchange(timing_.round, {}));
      for (PhaseTiming& phase : timing_.phases)
        phase.earlier_rounds.push_back(std::exchange(phase.round, {}));
      candidate_.player.retire();
      original_.value().player.retire();
      run_candidate();  // fresh workers warm up
      run_original();
    }
    if (timing_.round.samples.empty()) {
      validation_.skip_reason = fmt::format(
          "all {} timed runs were discarded: the device was throttled", timing_.discarded_samples);
      return std::nullopt;
    }
    if (timing_.verdict == TimingVerdict::inconclusive)
      explain_inconclusive(timing_, seconds_a_pair_);
    if (timing_.round.speedup.value_or(INFINITY) > 1.5) audit_memory_of_values(script);
    if (timing_.verdict == TimingVerdict::slower) report_slowdowns();
    return timing_;
  }

 private:
  Replay run_candidate() {
    context_.kernels.pause_all();  // thread pools spin while they wait for more work
    Replay run = checked_run(candidate_.player, candidate_.examiner, setting_);
    std::vector<Finding>& findings = validation_.findings;
    if (!run.same && !has_finding(findings, FindingKind::nondeterministic)) {
      Finding varying = varying_result(context_.definition);
      if (varying.severity == Severity::failure)
        throw Diverged(candidate_.player.steps().back(), std::move(varying));
      findings.emplace_back(std::move(varying)).stage = "timing";
    }
    return run;
  }

  Replay run_original() {
    context_.kernels.pause_all();
    const Contestant& side = original_.value();
    try {
      return side.is_right ? checked_run(side.player, side.examiner, setting_)
                           : unchecked_run(side.player, candidate_.examiner, setting_);
    } catch (const Diverged& diverged) {
      throw OriginalFailed{diverged.finding};
    }
  }

  void take_pair() {
    const bool original_first = original_ && random_.below(2) == 0;
    Replay theirs;
    if (original_first) theirs = run_original();
    const Replay ours = run_candidate();
    if (original_ && !original_first) theirs = run_original();
    if (ours.throttled || theirs.throttled) {
      ++timing_.discarded_samples;
      return;
    }
    const std::vector<double> our_ms = phase_ms(ours);
    const std::vector<double> their_ms = phase_ms(theirs);
    for (size_t i = 0; i < our_ms.size(); ++i) {
      timing_.phases[i].round.samples.push_back(
          {original_first, original_ ? std::optional(their_ms[i]) : std::nullopt, our_ms[i]});
    }
    timing_.round.samples.push_back(timing_.phases.back().round.samples.back());
    compute_figures(timing_, context_.definition.problem);
  }

  void take_round() {
    std::vector workers{&candidate_.player.worker()};
    if (original_) workers.push_back(&original_->player.worker());
    const bool threaded =
        candidate_.player.is_threaded() || (original_ && original_->player.is_threaded());
    std::optional<Pinning> pinning;
    if (context_.device == "cpu")
      pinning.emplace(workers, threaded ? context_.kernels.options().threads : 1);
    const Stopwatch watch;
    do {
      take_pair();
    } while (!is_enough(watch.seconds()));
    seconds_a_pair_ = watch.seconds() / std::max<double>(1, timing_.round.samples.size());
  }

  bool is_enough(double seconds) const {
    const std::optional<double>& given = context_.kernels.options().time_budget_s;
    const double spent = seconds / given.value_or(default_time_budget_s);
    const auto runs = std::ssize(timing_.round.samples);
    if (runs >= most_runs || (given && spent >= 1)) return true;
    if (spent >= 1 && timing_.discarded_samples > runs + 2 * ample_runs) return true;
    if (!original_) return runs >= (spent >= 1 ? 5 : ample_runs);
    const int64_t fewest = minimum_pairs(timing_.alpha);
    if (runs < fewest) return false;
    const auto is_open = [&](const PhaseTiming& phase) {
      if (spent < 0.25)
        return !is_settled(phase.round.speedup_interval.value(), timing_.max_slowdown);
      // Past the budget, a stage is worth more runs only if it might fail the case.
      return phase.verdict == TimingVerdict::inconclusive &&
             (spent < 1 || phase.name == total_phase || looks_slower(phase, timing_.max_slowdown));
    };
    // The default budget stretches, though less for runs that take seconds each.
    return std::ranges::none_of(timing_.phases, is_open) ||
           (spent >= 1 && runs >= (spent < 20 ? 5 : 2) * fewest);
  }

  // As for single calls: once more in fresh workers if a slowdown is gross, and twice otherwise.
  bool needs_confirming() const {
    static constexpr double gross_speedup = 0.8;
    if (timing_.verdict != TimingVerdict::slower) return false;
    const bool gross = std::ranges::any_of(timing_.phases, [](const PhaseTiming& phase) {
      return phase.verdict == TimingVerdict::slower && phase.round.speedup < gross_speedup;
    });
    return timing_.earlier_rounds.size() < (gross ? 1 : 2);
  }

  void report_slowdowns() const {
    for (const PhaseTiming& phase : timing_.phases) {
      if (phase.verdict != TimingVerdict::slower) continue;
      Timing alone = timing_;
      alone.round = phase.round;
      alone.candidate.median_ms = phase.candidate.median_ms;
      alone.original.value().median_ms = phase.original.value().median_ms;
      validation_.findings.emplace_back(slowdown(alone)).message.insert(0, phase.name + " is ");
      if (timing_.phases.size() == 2) return;  // its one stage is the total
    }
  }

  // A prefix cache that outlives a run would be timed on nothing but hits.
  void audit_memory_of_values(Script& script) {
    constexpr double suspicious_ratio = 4;
    constexpr int rounds = 5;
    if (!script.has_variations()) return;
    const size_t stages = timing_.phases.size() - 1;
    std::vector<double> unseen(stages, INFINITY);
    std::vector<double> seen(stages, INFINITY);
    const auto keep_least = [&](std::vector<double>& least, Examiner& values) {
      const std::vector<double> times =
          phase_ms(unchecked_run(candidate_.player, values, setting_));
      for (size_t i = 0; i < stages; ++i) least[i] = std::min(least[i], times[i]);
    };
    const auto suspect = [&](const auto& usual_ms) {
      size_t i = 0;
      while (i < stages && unseen[i] < suspicious_ratio * usual_ms(i) + 0.05) ++i;
      return i;
    };
    for (int round = 0; round < rounds; ++round) {
      const auto values = script.examiner(random_.next(), nullptr);
      keep_least(unseen, *values);
      if (suspect([&](size_t i) { return timing_.phases[i].candidate.median_ms; }) == stages)
        return;
      keep_least(seen, *values);
    }
    const size_t stage = suspect([&](size_t i) { return seen[i]; });
    if (stage == stages) return;
    throw Diverged(*std::ranges::find(candidate_.player.steps(), stage, &Step::stage_index),
                   {.kind = FindingKind::stale_result,
                    .message = fmt::format("it keeps results from earlier runs: the stage takes "
                                           "{:.3g} ms on new values, but {:.3g} ms on values that "
                                           "it has seen",
                                           unseen[stage], seen[stage])});
  }

  const CaseContext& context_;
  const Contestant& candidate_;
  const std::optional<Contestant>& original_;
  Validation& validation_;
  Random random_;
  Timing timing_;
  StepSetting setting_;
  double seconds_a_pair_ = 0;
};

}  // namespace

std::optional<Timing> time_phases(const CaseContext& context, Script& script,
                                  const Contestant& candidate, std::optional<Contestant> original,
                                  Validation& validation, double alpha) {
  for (;; original.reset()) {
    try {
      return PhaseTimer(context, candidate, original, validation, alpha).time(script);
    } catch (const OriginalFailed& failed) {
      validation.findings.push_back(
          {.kind = FindingKind::original_unavailable,
           .severity = Severity::warning,
           .message = fmt::format("{}: while timed, {}", name_of(failed.finding.kind),
                                  failed.finding.message),
           .kernel = "original",
           .stage = "timing"});
    }
  }
}

}  // namespace kg
