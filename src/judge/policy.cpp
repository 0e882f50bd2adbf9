#include "judge/policy.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace kg {
namespace {

using enum FindingKind;

bool is_gap(const Observation& seen) {
  return seen.kind == skipped || seen.kind == original_unavailable ||
         seen.kind == reference_unavailable;
}

bool is_difference_in_values(const Observation& seen) {
  constexpr std::array kinds{mismatch, precision_loss, non_finite, swallowed_nan, not_bitwise};
  return std::ranges::count(kinds, seen.kind) > 0 && seen.stage != "timing" &&
         seen.stage != "repeat";
}

bool is_clearly_worse(const Scores& scores) {
  // Rounding between stages cannot cause a bias, so only a like original excuses one.
  if (scores.is_biased && !scores.witness_is_original) return true;
  if (!scores.witness) return false;
  // Scores from a few rows scatter, and more so near the limit, so the margin widens there.
  const double scatter =
      *scores.witness > 0.8 ? 3 / std::sqrt(static_cast<double>(scores.rows)) : 0;
  return scores.candidate > (scores.margin + scatter) * *scores.witness;
}

struct Rule {
  Outcome outcome;
  bool (*applies)(const Observation& seen, const Policy& asked);
  // What is waived, for the report; what goes before a reason for skipping; or what goes after a
  // warning.
  std::string_view text;
};

#define WHEN(condition) \
  [](const Observation& seen, [[maybe_unused]] const Policy& asked) -> bool { return (condition); }

// The first rule that applies decides. Whatever none excuses fails.
constexpr auto rules = std::to_array<Rule>({
    // Checks that could not be made. A case passes without one only for these reasons.
    {Outcome::waived, WHEN(is_gap(seen) && seen.circumstance == Circumstance::unsupported),
     "unsupported"},
    {Outcome::waived,
     WHEN(seen.kind == original_unavailable && seen.circumstance == Circumstance::too_costly),
     "original_too_costly"},
    {Outcome::waived, WHEN(seen.kind == original_unavailable && asked.original_is_base),
     "base_unavailable"},
    {Outcome::waived, WHEN(is_gap(seen) && seen.circumstance == Circumstance::not_called),
     "not_called"},
    {Outcome::waived, WHEN(is_gap(seen) && seen.circumstance == Circumstance::interpreted),
     "interpreted"},
    // On a probe, with no reference to judge it.
    {Outcome::waived,
     WHEN(seen.kind == skipped && seen.circumstance == Circumstance::original_is_wrong),
     "original_failed"},
    // The reference has then judged all that was asked.
    {Outcome::waived, WHEN(seen.kind == original_unavailable && !asked.timed && !asked.bitwise),
     "original_failed"},
    {Outcome::unjudged, WHEN(seen.kind == original_unavailable && asked.bitwise),
     "no original's bits could be compared: "},
    {Outcome::unjudged, WHEN(seen.kind == original_unavailable),
     "the original could not be timed: "},
    {Outcome::unjudged, WHEN(is_gap(seen))},

    // What is no fault of the candidate in this case.
    {Outcome::warns, WHEN(seen.side == Side::original)},
    {Outcome::warns, WHEN(seen.kind == insensitive_case || seen.kind == same_kernel ||
                          seen.kind == leftover_state || seen.kind == narrow_reference)},

    // Faults that something excuses.
    {Outcome::waived, WHEN(asked.values_are_judged&& is_difference_in_values(seen)), base_differs},
    {Outcome::warns, WHEN(seen.circumstance == Circumstance::within_budget &&
                          !asked.deterministic && !asked.bitwise)},
    {Outcome::warns,
     WHEN(seen.kind == precision_loss && seen.scores && !is_clearly_worse(*seen.scores))},
    {Outcome::warns, WHEN(seen.original_too && !seen.stage.empty())},
    {Outcome::warns, WHEN(seen.circumstance == Circumstance::one_seed_only)},
    {Outcome::warns, WHEN(seen.circumstance == Circumstance::doubtful)},
    {Outcome::warns, WHEN(seen.circumstance == Circumstance::unwitnessed),
     "\nno other kernel is known to get this right, so this only warns"},
    {Outcome::warns, WHEN(seen.circumstance == Circumstance::approximate),
     "\nit approximates on purpose, for values like the declared ones, so this only warns"},
    // It may be built for one value, unless that is new.
    {Outcome::warns,
     WHEN(seen.kind == ignored_param &&
          !(asked.original_is_base && seen.circumstance == Circumstance::original_honours))},
    // It may owe its speed to the work that it leaves out.
    {Outcome::warns,
     WHEN(seen.circumstance == Circumstance::original_is_wrong &&
          !(asked.was_slower && is_cost(seen.kind))),
     "\nthe original is wrong, so this only warns"},

    {Outcome::fails, [](const Observation&, const Policy&) { return true; }},
});

#undef WHEN

const Rule& rule_for(const Observation& seen, const Policy& asked) {
  return *std::ranges::find_if(rules, [&](const Rule& rule) { return rule.applies(seen, asked); });
}

// Findings that come from what did not happen.
void add_absences(const Policy& asked, CaseResult& result) {
  const auto add = [&](FindingKind kind, const std::string& message, const char* stage) {
    if (std::ranges::count(asked.fail_on, kind) > 0)
      result.findings.push_back({.kind = kind, .message = message, .stage = stage});
  };
  const auto& known = asked.known_failure;
  // A known cost cannot show in a run that does not judge it.
  if (known && result.skip_reason.empty() && (known->kind != slower || result.timing) &&
      (known->kind != memory_growth || result.memory_verdict) &&
      std::ranges::none_of(result.findings,
                           [&](const Finding& finding) { return is_known(finding, known); })) {
    result.findings.push_back(
        {unexpected_success,
         std::ranges::count(asked.fail_on, unexpected_success) > 0 ? Severity::failure
                                                                   : Severity::warning,
         fmt::format(
             R"(the known failure {} did not happen ({}); remove "known_failure" if it is fixed)",
             name_of(known->kind), known->reason)});
  }
  if (!result.skip_reason.empty()) add(skipped, result.skip_reason, "");
  if (result.timing && result.timing->verdict == TimingVerdict::inconclusive)
    add(inconclusive, result.timing->reason, "timing");
  if (asked.was_slower && result.timing && leans_slower(*result.timing)) {
    result.findings.push_back({.kind = inconclusive,
                               .message = "it was slower on an earlier night, and still seems so",
                               .stage = "timing"});
  }
}

void settle(CaseResult& result) {
  std::ranges::stable_sort(result.findings, std::greater<>(), &Finding::severity);
  result.status = status_of(result);
}

}  // namespace

bool is_known(const Finding& finding, const std::optional<KnownFailure>& known) {
  return known && finding.kind == known->kind && finding.kernel == "candidate";
}

Outcome Policy::weigh(const Observation& seen) const { return rule_for(seen, *this).outcome; }

const Observation* Policy::first_fault(std::span<const Observation> seen) const {
  const auto found = std::ranges::find_if(seen, [&](const auto& one) { return is_fault(one); });
  return found != seen.end() ? &*found : nullptr;
}

bool Policy::is_settled(std::span<const Observation> seen) const {
  return first_fault(seen) != nullptr || !is_judgeable(seen);
}

Finding Policy::finding_for(Observation seen) const {
  const Rule& rule = rule_for(seen, *this);
  if (seen.circumstance == Circumstance::within_budget && bitwise && !deterministic)
    seen.kind = not_bitwise;
  if (!seen.right_outputs.empty()) {
    seen.message += fmt::format("\n{} {} right", join(seen.right_outputs, ", "),
                                seen.right_outputs.size() == 1 ? "is" : "are");
  }
  if (rule.outcome == Outcome::warns) seen.message += rule.text;
  Finding finding{seen.kind,
                  rule.outcome == Outcome::fails ? Severity::failure : Severity::warning,
                  std::move(seen.message),
                  name_of(seen.side),
                  std::move(seen.output),
                  std::move(seen.stage),
                  std::move(seen.case_file),
                  std::move(seen.map),
                  std::move(seen.probe),
                  std::move(seen.neighbour),
                  std::move(seen.saved)};
  if (is_known(finding, known_failure)) {
    finding.severity = Severity::warning;
    finding.message += fmt::format("\nthis is a known failure: {}", known_failure->reason);
  }
  if (std::ranges::count(fail_on, finding.kind) > 0) finding.severity = Severity::failure;
  return finding;
}

CaseResult Policy::decide(Evidence evidence) const {
  CaseResult result = std::move(evidence.figures);
  if (const Observation* fault = first_fault(evidence.seen); fault != nullptr && result.sequence)
    result.sequence->divergence = fault->where;
  // A wrong kernel has no speed.
  if (std::ranges::any_of(
          evidence.seen, [&](const auto& seen) { return !is_cost(seen.kind) && is_fault(seen); })) {
    result.timing.reset();
    result.memory_verdict.reset();
    std::erase_if(evidence.seen, [](const Observation& seen) { return is_cost(seen.kind); });
  }
  for (Observation& seen : evidence.seen) {
    const Rule& rule = rule_for(seen, *this);
    if (rule.outcome == Outcome::waived && std::ranges::count(result.waived, rule.text) == 0)
      result.waived.emplace_back(rule.text);
    // Any other kind is a finding too, which has the whole message.
    if (rule.outcome == Outcome::unjudged && seen.kind == skipped)
      result.skip_reason = seen.message;
    if (rule.outcome == Outcome::unjudged && result.skip_reason.empty())
      result.skip_reason = std::string(rule.text) + split(seen.message, '\n').front();
    if (seen.kind != skipped) result.findings.push_back(finding_for(std::move(seen)));
  }
  add_absences(*this, result);
  settle(result);
  return result;
}

bool is_judgeable(std::span<const Observation> seen) {
  return std::ranges::none_of(seen, [](const Observation& one) {
    return one.kind == skipped && Policy().weigh(one) == Outcome::unjudged;
  });
}

Policy policy_for(const Case& one, std::vector<FindingKind> fail_on, bool timed) {
  Policy policy{std::move(fail_on), one.known_failure, one.bitwise, one.deterministic, timed};
  policy.was_slower = one.night && one.night->was_slower;
  return policy;
}

CaseStatus status_of(const CaseResult& result) {
  if (any_failure(result.findings)) return CaseStatus::failed;
  return result.skip_reason.empty() ? CaseStatus::passed : CaseStatus::skipped;
}

void excuse_losing_setting(CaseResult& result) {
  const bool unsupported = result.candidate.is_unsupported();
  for (Finding& finding : result.findings) {
    if (finding.kind == slower || (unsupported && finding.kind == kernel_error))
      finding.severity = Severity::warning;
  }
  if (unsupported) result.skip_reason = "the candidate does not support this setting";
  settle(result);
}

bool is_starved(const Timing& timing) {
  const std::optional<Interval>& interval = timing.round.speedup_interval;
  return timing.verdict == TimingVerdict::inconclusive && interval && std::isinf(interval->high);
}

bool leans_slower(const Timing& timing) {
  const auto leans = [&](const auto& timed) {
    return timed.verdict == TimingVerdict::inconclusive &&
           timed.round.speedup.value_or(1) * (1 + timing.tolerated(timed) / 100) < 1;
  };
  return timing.verdict != TimingVerdict::slower &&
         (leans(timing) || std::ranges::any_of(timing.phases, leans));
}

bool lacks_base(const CaseResult& result) {
  return result.timing && std::ranges::count(result.waived, "base_unavailable") > 0;
}

std::vector<std::string> why_incomplete(const Report& report) {
  std::vector<std::string> reasons;
  const auto starved = std::ranges::count_if(
      report.cases, [](const CaseResult& one) { return one.timing && is_starved(*one.timing); });
  const auto is_unjudged = [&](const CaseResult& one) {
    // A setting that the kernel does not support has simply lost.
    const bool lost = report.tuning && one.candidate.is_unsupported() &&
                      std::ranges::count(report.tuning->held_out, one.id) == 0;
    return one.status == CaseStatus::skipped && !lost;
  };
  if (report.cases.empty() && !report.shard) reasons.emplace_back("no case is selected");
  if (const auto skipped = std::ranges::count_if(report.cases, is_unjudged))
    reasons.push_back(fmt::format("{} of the cases could not be judged", skipped));
  if (starved > 0)
    reasons.push_back(
        fmt::format("the time budget was too small for a verdict in {} of the cases", starved));
  return reasons;
}

RunStatus status_of(const Report& report) {
  const auto failed = [](const CaseResult& result) { return result.status == CaseStatus::failed; };
  if (std::ranges::any_of(report.cases, failed)) return RunStatus::failed;
  return report.incomplete_reasons.empty() ? RunStatus::passed : RunStatus::incomplete;
}

int exit_code(RunStatus status) {
  if (status == RunStatus::passed) return 0;
  return status == RunStatus::failed ? 1 : 3;
}

int bisect_exit_code(const Report& report, std::span<const FindingKind> sought) {
  bool is_judged = report.status == RunStatus::passed;
  for (const CaseResult& result : report.cases) {
    for (const Finding& finding : result.findings) {
      const bool is_sought = sought.empty() || std::ranges::count(sought, finding.kind) > 0;
      if (finding.severity == Severity::failure && is_sought) return 1;
    }
    if (lacks_base(result) || (result.timing && leans_slower(*result.timing))) is_judged = false;
  }
  return is_judged ? 0 : bisect_skip_code;
}

}  // namespace kg
