// Holds many candidates' results on the same cases, and puts them in order of merit.
#pragma once

#include "report/nights.hpp"

namespace kg {

struct RankedCandidate {
  std::string kernel;
  std::string error;              // why it does not build or load
  std::vector<CaseResult> cases;  // up to the first that it gets wrong

  // put_in_order() sets the rest.
  CaseStatus status = CaseStatus::passed;  // a slow kernel has passed too
  std::string outcome;
  std::optional<double> speedup;  // the geometric mean over the cases, like the interval's ends
  std::optional<Interval> interval;
  std::optional<int64_t> rank;
  bool is_tied = false;
};

struct Ranking {
  Report heading;  // with no cases
  std::vector<RankedCandidate> candidates;
};

// The fastest right candidate comes first. The next ones share its rank until one's interval lies
// wholly below that of a member, and that one starts another group.
void put_in_order(std::vector<RankedCandidate>& candidates);

std::string to_json(const Ranking& ranking);

}  // namespace kg
