// Turns evidence into findings, statuses and the exit code. Nothing else decides any of them.
#pragma once

#include "model/case.hpp"
#include "model/evidence.hpp"

namespace kg {

enum class Outcome : uint8_t {
  warns,
  waived,    // a check was left out for a good reason; the case may pass, and is counted
  unjudged,  // the case is skipped, and the run is incomplete
  fails,
};

constexpr std::string_view base_differs = "base_differs";

// What a case and the command line have asked for.
struct Policy {
  std::vector<FindingKind> fail_on;
  std::optional<KnownFailure> known_failure;
  bool bitwise = false;
  bool deterministic = false;
  bool timed = false;
  bool original_is_base = false;   // it is from another revision, which nobody can mend
  bool was_slower = false;         // on an earlier night, so doubt is no longer enough to pass
  bool values_are_judged = false;  // by the case's own original, so the base is there to be timed

  // By the table alone, before `known_failure` and `fail_on`.
  Outcome weigh(const Observation& seen) const;
  bool is_fault(const Observation& seen) const { return weigh(seen) == Outcome::fails; }
  const Observation* first_fault(std::span<const Observation> seen) const;  // null when none is
  // Whether checking or timing it further would be pointless.
  bool is_settled(std::span<const Observation> seen) const;

  Finding finding_for(Observation seen) const;
  CaseResult decide(Evidence evidence) const;
};

// Whether the case is to be taken further: it has not been skipped outright.
bool is_judgeable(std::span<const Observation> seen);

Policy policy_for(const Case& one, std::vector<FindingKind> fail_on, bool timed);

bool is_known(const Finding& finding, const std::optional<KnownFailure>& known);
CaseStatus status_of(const CaseResult& result);
// Under `tune`, to be slow or unsupported is how a setting loses, and no fault of the kernel.
void excuse_losing_setting(CaseResult& result);

// Whether it took too few placements for any verdict.
bool is_starved(const Timing& timing);
// Whether it has no verdict, and its best estimate is beyond what is tolerated.
bool leans_slower(const Timing& timing);
// Whether it was to be timed against another revision, which did not build or run.
bool lacks_base(const CaseResult& result);
// Why the report's cases fall short of a full verdict.
std::vector<std::string> why_incomplete(const Report& report);
// From its cases and its `incomplete_reasons`.
RunStatus status_of(const Report& report);
int exit_code(RunStatus status);

constexpr int bisect_skip_code = 125;
// As `git bisect run` expects. Unless `sought` is empty, any other failure hides the answer.
int bisect_exit_code(const Report& report, std::span<const FindingKind> sought);

}  // namespace kg
