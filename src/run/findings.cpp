#include "run/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace kg {

void apply_known_failure(const Case& one, std::vector<Finding>& findings) {
  if (!one.known_failure) return;
  const KnownFailure& known = *one.known_failure;
  bool seen = false;
  for (Finding& finding : findings) {
    if (finding.kind != known.kind || finding.kernel != "candidate") continue;
    seen = true;
    finding.severity = Severity::warning;
    finding.message += fmt::format("\nthis is a known failure: {}", known.reason);
  }
  if (seen) return;
  findings.push_back(
      {.kind = FindingKind::unexpected_success,
       .severity = Severity::warning,
       .message = fmt::format(
           R"(the known failure {} did not happen ({}); remove "known_failure" if it is fixed)",
           name_of(known.kind), known.reason)});
}

bool original_is_wrong(std::span<const Finding> findings) {
  return std::ranges::any_of(findings, [](const Finding& finding) {
    using enum FindingKind;
    return finding.kernel == "original" && finding.stage.empty() &&
           (finding.kind == mismatch || finding.kind == non_finite ||
            finding.kind == unwritten_output);
  });
}

void excuse_slowdown(std::vector<Finding>& findings) {
  if (!original_is_wrong(findings)) return;
  for (Finding& finding : findings) {
    if (finding.kind != FindingKind::slower) continue;
    finding.severity = Severity::warning;
    finding.message += "\nthe original is wrong, so this only warns";
  }
}

void abridge_messages(CaseResult& result) {
  for (Finding& finding : result.findings) finding.message = abridged(finding.message);
  result.skip_reason = abridged(result.skip_reason);
  result.candidate.refusal = abridged(result.candidate.refusal);
  if (result.original) result.original->refusal = abridged(result.original->refusal);
}

void settle_status(CaseResult& result, std::span<const FindingKind> fail_on) {
  const auto is_fatal = [&](FindingKind kind) { return std::ranges::count(fail_on, kind) > 0; };
  for (Finding& finding : result.findings) {
    if (is_fatal(finding.kind)) finding.severity = Severity::failure;
  }
  if (is_fatal(FindingKind::skipped) && !result.skip_reason.empty()) {
    result.findings.push_back({.kind = FindingKind::skipped, .message = result.skip_reason});
  }
  if (is_fatal(FindingKind::inconclusive) && result.timing &&
      result.timing->verdict == TimingVerdict::inconclusive) {
    result.findings.push_back(
        {.kind = FindingKind::inconclusive, .message = result.timing->reason, .stage = "timing"});
  }
  std::ranges::stable_sort(result.findings, std::greater<>(), &Finding::severity);
  result.status = result.skip_reason.empty() ? CaseStatus::passed : CaseStatus::skipped;
  if (any_failure(result.findings)) result.status = CaseStatus::failed;
}

}  // namespace kg
