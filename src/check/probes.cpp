#include <algorithm>

#include "check/check.hpp"
#include "check/diagnosis.hpp"
#include "check/runs.hpp"
#include "check/scenes.hpp"
#include "exec/helpers.hpp"
#include "judge/bits.hpp"

namespace kg {
namespace {

// Probes run the declared shape and layout again, on values that expose what normal ones hide. A
// fault there fails the case, unless the original has the same one on the same values: see
// mark_shared.

bool says_unsupported(const Observations& faults) {
  return !faults.empty() && faults.front().circumstance == Circumstance::unsupported;
}

class Prober {
 public:
  Prober(const Examination& exam, bool has_generic_probes)
      : exam_(exam),
        has_generic_probes_(has_generic_probes),
        candidate_(*exam.sides.candidate),
        previous_(*exam.oracle.declared().result(Side::candidate)) {}

  void run(const ProbeTrial& probe) {
    std::unique_ptr<Trial> trial = probe.start();
    if (!trial) return;
    if (has_generic_probes_) exam_.evidence.earlier_results.insert(digest_of(previous_));
    if (probe.is_generic) return run_generic(probe, *trial);
    if (!probe.scalars.empty()) override_params(probe.scalars);
    const bool right = attempt(probe, *trial);
    if (!probe.scalars.empty()) override_params({});
    if (const Tensors* result = trial->result(Side::candidate)) previous_ = *result;
    if (right && probe.is_redrawn) exam_.oracle.keep(std::move(trial));
  }

 private:
  // The truth comes first, so that no kernel meets values that the reference refuses.
  void run_generic(const ProbeTrial& probe, Trial& trial) {
    try {
      if (trial.is_in_domain()) {
        attempt(probe, trial);
        if (const Tensors* result = trial.result(Side::candidate)) previous_ = *result;
        if (!trial.is_dropped()) return;
      }
    } catch (const HelperFailed&) {  // NOLINT(bugprone-empty-catch): they are outside its domain
    }
    exam_.oracle.drop(probe);
  }

  // Params belong to a case, so prepare may read them and runs again. A kernel's own cache does
  // not.
  void override_params(const Params& scalars) {
    candidate_.override_params(scalars);
    if (exam_.sides.original) exam_.sides.original->override_params(scalars);
  }

  // Whether the candidate got it right.
  bool attempt(const ProbeTrial& probe, Trial& trial) {
    Evidence& evidence = exam_.evidence;
    const CallResult call = first_run(candidate_, trial, Side::candidate);
    const RunInQuestion run(exam_, candidate_, trial, probe.name);
    if (probe.name == exam_.first_probe) evidence.named_scene = run.scene();
    if (call.is_unsupported() || (!probe.scalars.empty() && call.is_refusal())) {
      weigh_refusal(probe, trial, run, call.faults.front());
      return false;
    }

    // The original is called only where it can change the verdict.
    const bool alone =
        !evidence.original_runs || (!trial.needs_original() && !exam_.definition.bitwise);
    Judgement ours{.seen = call.faults};
    if (alone && call.is_clean()) ours = trial.judge();
    Observations& found = ours.seen;
    std::optional<Observations> theirs;
    if (evidence.original_runs && (!alone || !found.empty() || !trial.can_judge())) {
      found = call.faults;
      theirs = run_original(trial, call.is_clean() ? &ours : nullptr);
      mark_shared(found, *theirs);
    }
    if (!call.is_clean()) trial.screen(found);
    if (trial.is_dropped()) return false;
    if (found.empty() && !trial.can_judge()) {
      waive(theirs && says_unsupported(*theirs) ? Circumstance::unsupported
                                                : Circumstance::original_is_wrong);
      return false;
    }
    // Bits can be compared without a truth.
    if (found.empty() && !has_truth(probe, trial, std::move(ours.remarks)) &&
        !exam_.definition.bitwise)
      return false;
    const bool right = !exam_.policy.is_settled(found);
    const bool is_second_turn = probe.name == exam_.first_probe &&
                                std::ranges::count(evidence.figures.probes, probe.name) > 0;
    if (!is_second_turn) {
      evidence.figures.probes.push_back(probe.name);
      if (call.is_clean() || !right) exam_.oracle.tried.push_back(probe);
    }
    if (!right && call.is_clean()) explain(probe, trial, call, theirs && theirs->empty(), found);
    if (right && exam_.definition.bitwise)
      std::ranges::move(trial.bit_differences(), std::back_inserter(found));
    run.attach_to(found);
    for (Observation& seen : found) report(probe, std::move(seen));
    return right;
  }

  // Gives its faults, and puts the candidate's wrong values, judged beside it, in `ours`.
  Observations run_original(Trial& trial, Judgement* ours) {
    Observations theirs = first_run(*exam_.sides.original, trial, Side::original).faults;
    if (!trial.can_judge()) return theirs;
    const Judgement judgement = trial.judge();
    if (ours != nullptr)
      *ours = {.seen = of_side(Side::candidate, judgement.seen), .remarks = judgement.remarks};
    std::ranges::move(of_side(Side::original, judgement.seen), std::back_inserter(theirs));
    return theirs;
  }

  // A kernel may be built for fixed scalars, but it may not turn down values that worked before.
  void weigh_refusal(const ProbeTrial& probe, Trial& trial, const RunInQuestion& run,
                     Observation refusal) {
    if (probe.scalars.empty() && exam_.evidence.original_runs &&
        run_original(trial, nullptr).empty()) {
      Observations faults{refusal};
      trial.screen(faults);
      if (faults.empty()) return;
      refusal.message += "\nthe original handles these values";
      faults = {std::move(refusal)};
      run.attach_to(faults);
      return report(probe, faults.front());
    }
    waive(Circumstance::unsupported);
  }

  void waive(Circumstance why) {
    exam_.evidence.add({{.kind = FindingKind::skipped, .circumstance = why}});
  }

  // An op's own probe may be undefined for this case. Values from the case's fills may not.
  bool has_truth(const ProbeTrial& probe, const Trial& trial, Observations remarks) {
    constexpr FindingKind gap = FindingKind::reference_unavailable;
    std::erase_if(remarks, [](const Observation& remark) { return remark.kind != gap; });
    if (probe.is_redrawn && !remarks.empty()) report(probe, remarks.front());
    return std::ssize(remarks) <
           std::ranges::count_if(trial.problem().tensors, &TensorSpec::is_written);
  }

  void report(const ProbeTrial& probe, Observation seen) {
    seen.stage = "probe";
    seen.probe = probe.name;
    // One warning of a kind says enough.
    if (!exam_.policy.is_fault(seen) &&
        has_kind(of_side(seen.side, exam_.evidence.seen), seen.kind))
      return;
    const char* doubt = seen.original_too ? ", where the original fails too" : "";
    exam_.evidence.add({std::move(seen)}, "probe", fmt::format("with {}{}: ", probe.name, doubt));
  }

  void explain(const ProbeTrial& probe, Trial& trial, const CallResult& call, bool original_passes,
               Observations& found) {
    if (!probe.scalars.empty() && keeps_to_declared_scalars(Side::candidate))
      return name_fixed_scalars(probe, original_passes, found);
    // To ignore a param is another fault than to get it wrong.
    if (!probe.scalars.empty() && std::ranges::any_of(found, &Observation::original_too) &&
        keeps_to_declared_scalars(Side::original)) {
      for (Observation& seen : found) seen.original_too = false;
    }
    if (trial.result(Side::candidate) != nullptr &&
        !std::ranges::all_of(found, &Observation::original_too)) {
      // A generic probe may well leave a wrong result as it was, and only a new process tells.
      if (probe.is_generic &&
          exam_.evidence.earlier_results.contains(digest_of(*trial.result(Side::candidate))) &&
          is_right_afresh(Side::candidate, probe))
        return name_earlier_result(found);
      diagnose(trial, candidate_, call, probe.is_generic ? nullptr : &previous_, found);
      // Only redrawn values are sure to differ from the declared ones throughout.
      if (probe.is_redrawn) blame_stale_input(exam_.oracle, trial, found);
    }
  }

  bool keeps_to_declared_scalars(Side side) {
    const LaterRun run = later_run(exam_.sides[side], exam_.oracle.declared(), side, {});
    return run.call.is_clean() && !run.found.is_wrong();
  }

  // A new process, which has never seen the declared scalars, tells a cache from a constant.
  bool is_right_afresh(Side side, const ProbeTrial& probe) {
    Executor& executor = exam_.sides[side];
    executor.retire();
    const std::unique_ptr<Trial> fresh = probe.start();
    fresh->is_in_domain();
    const bool is_clean = first_run(executor, *fresh, side).is_clean();
    executor.retire();
    const Judgement judgement = fresh->judge();
    // With no original beside it, a generic probe may have no witness.
    const bool is_excused = std::ranges::count(judgement.seen, Circumstance::unwitnessed,
                                               &Observation::circumstance) > 0;
    return is_clean && !is_excused && !judgement.original_is_wrong &&
           !exam_.policy.is_settled(judgement.seen);
  }

  // It has given the result for the declared scalars. If a new process is right, it had cached
  // them, which is a fault. Otherwise it is built for them, which as a rule only warns.
  void name_fixed_scalars(const ProbeTrial& probe, bool original_passes, Observations& found) {
    if (is_right_afresh(Side::candidate, probe)) {
      const bool both = found.front().original_too && is_right_afresh(Side::original, probe);
      for (Observation& seen : found) seen.original_too = both;
      return name_cause(found, FindingKind::stale_result,
                        "it keeps the values that these params had in an earlier call; it must "
                        "read them anew, in prepare or on each call");
    }
    found = {{.kind = FindingKind::ignored_param,
              .message =
                  "it gives the result for the declared params, even in a new process, so it "
                  "is right for those alone",
              .circumstance = original_passes ? Circumstance::original_honours : Circumstance::none,
              .original_too = std::ranges::all_of(found, &Observation::original_too)}};
  }

  const Examination& exam_;
  bool has_generic_probes_;
  Executor& candidate_;
  Tensors previous_;  // the candidate's outputs before the current probe
};

}  // namespace

void check_probes(const Examination& exam) {
  const std::vector<ProbeTrial> probes = exam.oracle.probes();
  Prober prober(exam, std::ranges::any_of(probes, &ProbeTrial::is_generic));
  // If it passes, it has its usual turn too, since its fault may need the ones before it.
  const auto first = std::ranges::find(probes, exam.first_probe, &ProbeTrial::name);
  if (first != probes.end() && first != probes.begin()) prober.run(*first);
  for (const ProbeTrial& probe : probes) {
    if (!exam.is_settled()) prober.run(probe);
  }
}

}  // namespace kg
