#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/verify/steps.hpp"
#include "judge/memory.hpp"
#include "judge/policy.hpp"

namespace kg {
namespace {

bool is_any_of(FindingKind kind, std::initializer_list<FindingKind> kinds) {
  return std::ranges::count(kinds, kind) > 0;
}

// Whether the saved tensors alone decide it. The others took further calls of a kernel.
bool follows_from_tensors(const Finding& finding) {
  using enum FindingKind;
  if (!finding.stage.empty()) return false;
  return finding.kind == not_bitwise ||
         (!finding.output.empty() && is_any_of(finding.kind, {mismatch, precision_loss, non_finite,
                                                              swallowed_nan, insensitive_case}));
}

// In the run, further calls may have found the cause of a wrong output and renamed the finding.
bool stands_for(const Finding& reported, const Observation& judged) {
  using enum FindingKind;
  if (!reported.stage.empty() || reported.kernel != name_of(judged.side) ||
      reported.output != judged.output)
    return false;
  return reported.kind == judged.kind ||
         (Policy().is_fault(judged) &&
          is_any_of(reported.kind, {unwritten_output, stale_result, untimed_work}));
}

std::string describe(const Finding& finding) {
  return fmt::format(
      "the {} {} of the {}{}", finding.severity == Severity::failure ? "failure" : "warning",
      name_of(finding.kind), finding.kernel, finding.output.empty() ? "" : " in " + finding.output);
}

class FindingCheck {
 public:
  FindingCheck(const Case& one, const Params& settings, CaseResult& result, Disagreements& found)
      : policy_(policy_for(one, {}, result.timing.has_value())),
        findings_(result.findings),
        found_(found) {
    policy_.values_are_judged = std::ranges::count(result.waived, base_differs) > 0;
    policy_.was_slower = result.baseline && !result.baseline->cost.first_bad.empty();
    if (!settings.contains("fail_on")) return;
    for (const std::string& name : split(to_string(settings.at("fail_on")), ',')) {
      if (const auto kind = parse_finding_kind(name)) policy_.fail_on.push_back(*kind);
    }
  }

  // The findings as they should be.
  const std::vector<Finding>& corrected() const { return findings_; }

  void check_values(const Rejudged& judged) {
    drop_if([&](const Finding& reported) {
      return follows_from_tensors(reported) && !judged.on_trust.contains(reported.output) &&
             std::ranges::none_of(
                 judged.seen, [&](const Observation& one) { return stands_for(reported, one); });
    });
    for (const Observation& one : judged.seen) {
      if (!judged.on_trust.contains(one.output))
        require(one, [&](const Finding& reported) { return stands_for(reported, one); });
    }
  }

  void check_cost(FindingKind kind, bool is_incurred, bool excused) {
    const auto is_that = [&](const Finding& one) { return one.kind == kind; };
    if (!is_incurred) return drop_if(is_that);
    Observation cost{kind};
    for (const Finding& one : findings_) {
      if (one.kernel == "original" && !one.output.empty() && one.kind != FindingKind::out_of_bounds)
        cost.circumstance = Circumstance::original_is_wrong;
    }
    if (!excused) require(cost, is_that);
  }

 private:
  void drop_if(const auto& is_baseless) {
    std::erase_if(findings_, [&](const Finding& reported) {
      if (!is_baseless(reported)) return false;
      found_.push_back({"findings", fmt::format("the report has {}\nrecomputing does not give it",
                                                describe(reported))});
      return true;
    });
  }

  void require(Observation seen, const auto& matches) {
    const auto reported = std::ranges::find_if(findings_, matches);
    if (reported != findings_.end()) seen.kind = reported->kind;
    Finding wanted = policy_.finding_for(std::move(seen));
    if (reported != findings_.end() && reported->severity == wanted.severity) return;
    found_.push_back({"findings", fmt::format("the report has {}\nrecomputing gives {}",
                                              reported == findings_.end() ? "no such finding"
                                                                          : describe(*reported),
                                              describe(wanted))});
    (reported == findings_.end() ? findings_.emplace_back() : *reported) = std::move(wanted);
  }

  Policy policy_;
  std::vector<Finding> findings_;
  Disagreements& found_;
};

}  // namespace

void recompute_verdict(const Case& one, const Params& policy, bool may_be_slow,
                       const std::optional<Rejudged>& judged, CaseResult& result,
                       Disagreements& found) {
  FindingCheck check(one, policy, result, found);
  if (judged) check.check_values(*judged);
  if (result.timing) {
    check.check_cost(FindingKind::slower, result.timing->verdict == TimingVerdict::slower,
                     may_be_slow);
  }
  if (const auto growth = policy.find("max_memory_growth");
      result.memory_verdict && growth != policy.end() &&
      !std::holds_alternative<std::string>(growth->second)) {
    result.memory_verdict = memory_verdict(result, policy.number("max_memory_growth"));
    check.check_cost(FindingKind::memory_growth, result.memory_verdict == MemoryVerdict::more,
                     false);
  }
  result.status =
      status_of(CaseResult{.skip_reason = result.skip_reason, .findings = check.corrected()});
}

}  // namespace kg
