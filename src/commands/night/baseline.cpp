#include "commands/night/baseline.hpp"

#include <algorithm>
#include <utility>

#include "judge/policy.hpp"
#include "report/nights.hpp"

namespace kg {
namespace {

// Whether the night shows that it costs no more than it may.
bool is_within_limits(const CaseResult& result) {
  return result.timing && result.timing->verdict && !leans_slower(*result.timing);
}

std::optional<BaselineMove> reason_to_move(const CaseResult& result) {
  if (!is_within_limits(result)) return std::nullopt;
  // A slowdown against a wrong original only warns, so that baseline would guard nothing.
  const auto faults_original = [](const Finding& finding) {
    return finding.kernel == "original" && finding.stage.empty() && !finding.output.empty();
  };
  if (std::ranges::any_of(result.findings, faults_original) && result.unchanged != true)
    return BaselineMove::was_wrong;
  // In a case that has passed, such a finding is a known failure.
  const auto is_excused = [](const Finding& finding) { return is_cost(finding.kind); };
  if (!result.accepted.empty() || std::ranges::any_of(result.findings, is_excused))
    return BaselineMove::accepted;
  if (result.timing.value().verdict == TimingVerdict::faster) return BaselineMove::faster;
  return std::nullopt;
}

void note_fault(CommitRange& range, const std::string& commit) {
  if (range.first_bad.empty()) range.first_bad = commit;
}

}  // namespace

Baseline start_of_night(Baseline earlier, const std::string& problem_sha256,
                        const std::string& commit, bool resets) {
  Baseline start = std::move(earlier);
  start.moved.reset();
  if (start.next.empty()) {
    start.moved = BaselineMove::started;
  } else if (resets) {
    start.moved = BaselineMove::reset;
    start.cost = {};
  } else if (start.problem_sha256 != problem_sha256 && start.cost.first_bad.empty()) {
    start.moved = BaselineMove::case_changed;  // but editing a case mends no slowdown
  }
  start.revision = start.moved ? commit : start.next;
  return start;
}

Baseline end_of_night(Baseline start, const CaseResult& result, const std::string& commit,
                      bool is_committed) {
  Baseline end = std::move(start);
  const std::optional<BaselineMove> afresh = std::exchange(end.moved, std::nullopt);
  if (is_wrong(result)) {
    note_fault(end.values, commit);
    return end;
  }
  if (!result.skip_reason.empty()) return end;
  end.values = {commit};
  const auto is_too_costly = [](const Finding& finding) {
    return finding.severity == Severity::failure && is_cost(finding.kind);
  };
  if (std::ranges::any_of(result.findings, is_too_costly)) note_fault(end.cost, commit);
  if (result.status != CaseStatus::passed || lacks_base(result)) return end;

  if (is_within_limits(result)) end.cost.first_bad.clear();
  if (is_within_limits(result) && result.timing.value().verdict != TimingVerdict::inconclusive)
    end.cost.last_good = commit;
  end.moved = afresh;
  if (!afresh && is_committed && commit != end.next) end.moved = reason_to_move(result);
  if (end.moved) {
    end.next = commit;
    end.problem_sha256 = result.problem_sha256;
    end.cost = {commit};
  }
  return end;
}

}  // namespace kg
