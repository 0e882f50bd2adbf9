#include <algorithm>

#include "check/check.hpp"
#include "check/diagnosis.hpp"
#include "check/runs.hpp"

namespace kg {
namespace {

class Prober {
 public:
  explicit Prober(const Examination& exam)
      : exam_(exam), candidate_(*exam.sides.candidate), previous_(declared_result()) {}

  void run(const ProbeTrial& probe) {
    std::unique_ptr<Trial> trial = probe.start();
    if (!trial) return;
    if (!probe.scalars.empty()) {
      override_params(probe.scalars);
      previous_ = declared_result();
    }
    const bool right = attempt(probe, *trial);
    if (!probe.scalars.empty()) override_params({});
    if (const Tensors* result = trial->result(Side::candidate)) previous_ = *result;
    if (right && probe.is_redrawn) exam_.oracle.keep(std::move(trial));
  }

 private:
  Tensors declared_result() const { return *exam_.oracle.declared().result(Side::candidate); }

  // Params belong to a case, so prepare may read them and runs again. A kernel's own cache does
  // not.
  void override_params(const Params& scalars) {
    candidate_.override_params(scalars);
    if (exam_.sides.original) exam_.sides.original->override_params(scalars);
  }

  // Whether the candidate got it right.
  bool attempt(const ProbeTrial& probe, Trial& trial) {
    Evidence& evidence = exam_.evidence;
    evidence.figures.probes.push_back(probe.name);
    const CallResult call = first_run(candidate_, trial, Side::candidate);
    if (call.is_unsupported() || (!probe.scalars.empty() && !call.returned &&
                                  call.faults.front().kind == FindingKind::kernel_error))
      return false;

    // The original is called only where it can change the verdict.
    const bool alone =
        !evidence.original_runs || (!trial.needs_original() && !exam_.definition.bitwise);
    Observations found = alone && call.is_clean() ? trial.judge().seen : call.faults;
    bool original_passes = true;
    if (evidence.original_runs && (!alone || !found.empty()))
      original_passes = judge_beside_original(trial, call, found);
    const bool right =
        !exam_.policy.is_settled(found) && (original_passes || found.empty()) && trial.can_judge();
    for (Observation& seen : found) {
      seen.stage = "probe";
      seen.original_too = !original_passes;
    }
    if (call.is_clean() && exam_.policy.is_settled(found)) explain(probe, trial, call, found);
    if (right && exam_.definition.bitwise)
      std::ranges::move(trial.bit_differences(), std::back_inserter(found));

    // One warning of a kind says enough.
    std::erase_if(found, [&](const Observation& seen) {
      return !exam_.policy.is_fault(seen) &&
             has_kind(of_side(Side::candidate, evidence.seen), seen.kind);
    });
    evidence.add(std::move(found), "probe",
                 fmt::format("with {}{}: ", probe.name,
                             original_passes ? "" : ", where the original fails too"));
    return right;
  }

  // Replaces `found` with the candidate's, and says whether the original passed.
  bool judge_beside_original(Trial& trial, const CallResult& call, Observations& found) {
    const CallResult theirs = first_run(*exam_.sides.original, trial, Side::original);
    found = call.faults;
    if (!trial.can_judge()) return false;
    const Judgement judgement = trial.judge();
    if (call.is_clean()) found = of_side(Side::candidate, judgement.seen);
    return theirs.is_clean() && !judgement.original_is_wrong;
  }

  void explain(const ProbeTrial& probe, Trial& trial, const CallResult& call, Observations& found) {
    if (trial.result(Side::candidate) == nullptr) return;
    diagnose(trial, candidate_, call, &previous_, found);
    // Only redrawn values are sure to differ from the declared ones throughout.
    if (probe.is_redrawn) blame_stale_input(exam_.oracle, trial, found);
    if (!probe.scalars.empty() && found.back().kind == FindingKind::stale_result) {
      found.back().message +=
          "\nit must read these params anew, in prepare or on each call; if it is built "
          R"(for fixed values, set "probes": false)";
    }
  }

  const Examination& exam_;
  Executor& candidate_;
  Tensors previous_;  // the candidate's outputs before the current probe
};

}  // namespace

void check_probes(const Examination& exam) {
  Prober prober(exam);
  for (const ProbeTrial& probe : exam.oracle.probes()) {
    if (!exam.is_settled()) prober.run(probe);
  }
}

}  // namespace kg
