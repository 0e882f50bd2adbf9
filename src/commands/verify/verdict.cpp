#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/verify/steps.hpp"
#include "run/findings.hpp"

namespace kg {
namespace {

bool is_any_of(FindingKind kind, std::initializer_list<FindingKind> kinds) {
  return std::ranges::count(kinds, kind) > 0;
}

// In the run, further calls may have found the cause of a wrong output and renamed the finding.
bool stands_for(const Finding& reported, const Finding& judged) {
  using enum FindingKind;
  if (!reported.stage.empty() || reported.kernel != judged.kernel ||
      reported.output != judged.output)
    return false;
  return reported.kind == judged.kind ||
         (judged.severity == Severity::failure &&
          is_any_of(reported.kind, {unwritten_output, stale_result, untimed_work}));
}

std::string describe(const Finding& finding) {
  return fmt::format(
      "the {} {} of the {}{}", finding.severity == Severity::failure ? "failure" : "warning",
      name_of(finding.kind), finding.kernel, finding.output.empty() ? "" : " in " + finding.output);
}

class FindingCheck {
 public:
  FindingCheck(const Case& one, const Params& policy, CaseResult& result, Disagreements& found)
      : case_(one), findings_(result.findings), found_(found) {
    if (const auto fail_on = policy.find("fail_on"); fail_on != policy.end())
      fatal_ = split(to_string(fail_on->second), ',');
  }

  // The findings as they should be.
  const std::vector<Finding>& corrected() const { return findings_; }

  void check_values(const std::vector<Finding>& judged) {
    drop_if([&](const Finding& reported) {
      return follows_from_tensors(reported) &&
             std::ranges::none_of(judged,
                                  [&](const Finding& one) { return stands_for(reported, one); });
    });
    for (const Finding& one : judged)
      require(one, [&](const Finding& reported) { return stands_for(reported, one); });
  }

  void check_slowdown(bool slower, bool excused) {
    const auto is_slowdown = [](const Finding& one) { return one.kind == FindingKind::slower; };
    if (!slower) return drop_if(is_slowdown);
    const Severity severity = original_is_wrong(findings_) ? Severity::warning : Severity::failure;
    if (!excused) require({.kind = FindingKind::slower, .severity = severity}, is_slowdown);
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

  void require(Finding wanted, const auto& matches) {
    const auto reported = std::ranges::find_if(findings_, matches);
    if (reported != findings_.end()) wanted.kind = reported->kind;
    const auto& known = case_.known_failure;
    if (known && known->kind == wanted.kind && wanted.kernel == "candidate")
      wanted.severity = Severity::warning;
    if (std::ranges::count(fatal_, name_of(wanted.kind)) > 0) wanted.severity = Severity::failure;
    if (reported != findings_.end() && reported->severity == wanted.severity) return;
    found_.push_back({"findings", fmt::format("the report has {}\nrecomputing gives {}",
                                              reported == findings_.end() ? "no such finding"
                                                                          : describe(*reported),
                                              describe(wanted))});
    (reported == findings_.end() ? findings_.emplace_back() : *reported) = std::move(wanted);
  }

  const Case& case_;
  std::vector<Finding> findings_;
  Disagreements& found_;
  std::vector<std::string> fatal_;
};

}  // namespace

bool follows_from_tensors(const Finding& finding) {
  using enum FindingKind;
  if (!finding.stage.empty()) return false;
  return finding.kind == not_bitwise ||
         (!finding.output.empty() &&
          is_any_of(finding.kind, {mismatch, precision_loss, non_finite, insensitive_case}));
}

void recompute_verdict(const Case& one, const Params& policy, bool may_be_slow,
                       const std::optional<std::vector<Finding>>& judged, CaseResult& result,
                       Disagreements& found) {
  FindingCheck check(one, policy, result, found);
  if (judged) check.check_values(*judged);
  if (result.timing) {
    check.check_slowdown(result.timing->verdict == TimingVerdict::slower, may_be_slow);
  }
  CaseResult settled{.skip_reason = result.skip_reason, .findings = check.corrected()};
  settle_status(settled, {});
  result.status = settled.status;
}

}  // namespace kg
