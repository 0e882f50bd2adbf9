#include "commands/night/baseline.hpp"

#include <algorithm>
#include <utility>

#include "judge/policy.hpp"
#include "suite/suite.hpp"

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
  if ((std::ranges::any_of(result.findings, faults_original) ||
       std::ranges::count(result.waived, base_differs) > 0) &&
      result.unchanged != true)
    return BaselineMove::was_wrong;
  // In a case that has passed, such a finding is a known failure.
  const auto is_excused = [](const Finding& finding) { return is_cost(finding.kind); };
  if (!result.accepted.empty() || std::ranges::any_of(result.findings, is_excused))
    return BaselineMove::accepted;
  if (result.timing.value().verdict == TimingVerdict::faster) return BaselineMove::faster;
  return std::nullopt;
}

// Without its point of the matrix.
std::string name_in(const std::string& id) { return id.substr(0, id.find('[')); }

void note_fault(CommitRange& range, const std::string& commit) {
  if (range.first_bad.empty()) range.first_bad = commit;
}

}  // namespace

BaselineFinder::BaselineFinder(const EarlierNights& nights,
                               const std::function<bool(const BaselineKey&)>& has_gone)
    : nights_(nights) {
  for (const Entry& entry : nights.baselines) {
    if (!has_gone(entry.first)) {
      surviving_.insert({entry.first.file, entry.first.overrides, name_in(entry.first.id)});
      continue;
    }
    gone_.emplace(name_in(entry.first.id), &entry);
    gone_.emplace(entry.second.second.problem_sha256, &entry);
  }
}

// It has moved to another file, or the same kernel does the same work under another id, or its
// whole matrix has new values. The likeliest comes first, and then the latest, and then a red one.
const BaselineFinder::Entry* BaselineFinder::former_self(const Case& one, const BaselineKey& key,
                                                         const std::string& problem) const {
  const std::string name = name_in(key.id);
  const Entry* best = nullptr;
  std::tuple<bool, EarlierNights::Rank, bool> best_score;
  for (const std::string& clue : {name, problem}) {
    for (auto [next, end] = gone_.equal_range(clue); next != end; ++next) {
      const auto& [then, ranked] = *next->second;
      const Baseline& baseline = ranked.second;
      const bool is_same = then.id == key.id || (baseline.problem_sha256 == problem &&
                                                 baseline.candidate == one.candidate.text);
      const bool is_kin = then.file == key.file && name_in(then.id) == name &&
                          !surviving_.contains({key.file, key.overrides, name});
      const std::tuple score(is_same, ranked.first, !baseline.cost.first_bad.empty());
      if (then.overrides != key.overrides || !(is_same || is_kin) ||
          (best != nullptr && score <= best_score))
        continue;
      best = next->second;
      best_score = score;
    }
  }
  return best;
}

Baseline BaselineFinder::start_of_night(const Case& one, const BaselineKey& key,
                                        const std::string& commit, bool resets) const {
  const std::string problem = problem_digest(one);
  const auto own = nights_.baselines.find(key);
  const bool is_known = own != nights_.baselines.end();
  const Entry* earlier = is_known ? &*own : former_self(one, key, problem);
  Baseline start = earlier != nullptr ? earlier->second.second : Baseline{};
  start.file = key.file;
  start.overrides = key.overrides;
  start.candidate = one.candidate.text;
  start.moved.reset();
  start.revision = start.next;
  if (start.next.empty() || resets) {
    start.moved = start.next.empty() ? BaselineMove::started : BaselineMove::reset;
    start.revision = commit;
    start.cost = {};
  } else if ((!is_known || start.problem_sha256 != problem) && start.cost.first_bad.empty()) {
    // It meets its old baseline once more, so that a slowdown of the same day is seen. But where it
    // is the only judge, an old kernel cannot say what the values of a new problem are.
    start.moved = BaselineMove::case_changed;
    if (is_judged_by_original(one) && !one.original && start.problem_sha256 != problem)
      start.revision = commit;
  }
  return start;
}

Baseline end_of_night(Baseline start, const CaseResult& result, const std::string& commit,
                      bool is_committed) {
  const bool is_lost = has_lost_baseline(start, result);
  Baseline end = std::move(start);
  const std::optional<BaselineMove> due = std::exchange(end.moved, std::nullopt);
  if (is_wrong(result)) {
    note_fault(end.values, commit);
    return end;
  }
  if (!result.skip_reason.empty()) return end;
  end.values = {commit};
  const auto is_too_costly = [](const Finding& finding) {
    return finding.severity == Severity::failure && is_cost(finding.kind);
  };
  if (std::ranges::any_of(result.findings, is_too_costly)) {
    // An earlier night may have failed for what has since been accepted.
    if (!result.accepted.empty()) end.cost.first_bad.clear();
    note_fault(end.cost, commit);
  }
  if (result.status != CaseStatus::passed || is_lost) return end;

  if (is_within_limits(result)) end.cost.first_bad.clear();
  if (is_within_limits(result) && result.timing.value().verdict != TimingVerdict::inconclusive)
    end.cost.last_good = commit;
  if (due == BaselineMove::case_changed) {
    const bool may_be_slower =
        result.timing ? leans_slower(*result.timing) : end.revision != commit;
    if (is_committed && !may_be_slower) end.moved = due;
  } else if (due) {
    end.moved = due;
  } else if (is_committed && commit != end.next) {
    end.moved = reason_to_move(result);
  }
  if (end.moved) {
    end.next = commit;
    end.problem_sha256 = result.problem_sha256;
    end.cost = {commit};
  }
  return end;
}

// An old kernel need not be able to run a changed case.
bool has_lost_baseline(const Baseline& start, const CaseResult& result) {
  return lacks_base(result) && start.moved != BaselineMove::case_changed;
}

}  // namespace kg
