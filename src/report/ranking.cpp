#include "report/ranking.hpp"

#include <algorithm>
#include <cmath>

#include "report/codec/encoder.hpp"
#include "report/report_fields.hpp"

namespace kg {
namespace codec {

void describe(Encoder& field, const RankedCandidate& candidate) {
  field.always("kernel", candidate.kernel);
  field("status", candidate.status);
  field("outcome", candidate.outcome);
  field("rank", candidate.rank);
  field("tied", candidate.is_tied);
  field("speedup", candidate.speedup);
  field("speedup_interval", candidate.interval);
  field("error", candidate.error);
  field.always("cases", candidate.cases);
}

void describe(Encoder& field, const Ranking& ranking) {
  field("schema", std::string_view("kernelgate.rank"));
  field("schema_version", 1);
  field("created_at", ranking.heading.created_at);
  field.always("candidates", ranking.candidates);
  field("environment", ranking.heading.environment);
  field("policy", ranking.heading.policy);
  field("kernels", ranking.heading.kernels);
}

}  // namespace codec
namespace {

std::string outcome_of_fault(const CaseResult& result) {
  switch (std::ranges::find_if(result.findings, shows_wrong_kernel)->kind) {
    case FindingKind::timeout:
      return "hangs";
    case FindingKind::crash:
    case FindingKind::kernel_error:
    case FindingKind::out_of_memory:
      return "crashes";
    default:
      return "wrong";
  }
}

void add_speedup(RankedCandidate& candidate) {
  std::array<double, 3> logs{};
  int count = 0;
  for (const CaseResult& result : candidate.cases) {
    if (!result.timing || !result.timing->round.speedup) continue;
    const TimingRound& round = result.timing->round;
    const Interval interval = round.speedup_interval.value_or(Interval{0, INFINITY});
    logs = {logs[0] + std::log(round.speedup.value_or(1)), logs[1] + std::log(interval.low),
            logs[2] + std::log(interval.high)};
    ++count;
  }
  if (count == 0) return;
  candidate.speedup = std::exp(logs[0] / count);
  const Interval interval{std::exp(logs[1] / count), std::exp(logs[2] / count)};
  candidate.interval = interval;
  if (interval.low > 1) candidate.outcome = "faster";
  if (interval.high < 1) candidate.outcome = "slower";
}

size_t judged_cases(const RankedCandidate& candidate) {
  return std::ranges::count_if(candidate.cases,
                               [](const CaseResult& result) { return result.skip_reason.empty(); });
}

void sum_up(RankedCandidate& candidate, size_t most_judged) {
  const auto wrong = std::ranges::find_if(candidate.cases, is_wrong);
  if (!candidate.error.empty() || wrong != candidate.cases.end()) {
    candidate.status = CaseStatus::failed;
    candidate.outcome = candidate.error.empty() ? outcome_of_fault(*wrong) : "does not load";
  } else if (judged_cases(candidate) < std::max<size_t>(most_judged, 1)) {
    candidate.status = CaseStatus::skipped;
    candidate.outcome = "not judged";
  } else {
    candidate.outcome = "right";
    add_speedup(candidate);
  }
}

}  // namespace

void put_in_order(std::vector<RankedCandidate>& candidates) {
  // A case that nobody can be judged on counts against nobody.
  size_t most_judged = 0;
  for (const RankedCandidate& one : candidates)
    most_judged = std::max(most_judged, judged_cases(one));
  for (RankedCandidate& one : candidates) sum_up(one, most_judged);
  std::ranges::stable_sort(candidates, std::greater<>(), [](const RankedCandidate& one) {
    return std::tuple(one.status == CaseStatus::passed, one.status == CaseStatus::skipped,
                      one.speedup);
  });
  RankedCandidate* leader = nullptr;
  // The highest low end in the group, since its first may have a wide interval.
  double to_reach = 0;
  for (RankedCandidate& one : candidates) {
    if (!one.interval) break;
    if (leader != nullptr && one.interval->high >= to_reach) {
      leader->is_tied = one.is_tied = true;
    } else {
      leader = &one;
      to_reach = 0;
    }
    to_reach = std::max(to_reach, one.interval->low);
    one.rank = leader - candidates.data() + 1;
  }
}

std::string to_json(const Ranking& ranking) { return codec::encode_file(ranking, 6); }

}  // namespace kg
