// Decides when a case's baseline moves. The baseline is the first commit at which the case passed,
// and stays there while nothing gives a reason, so that small slowdowns add up against it. It moves
// only on a night that the case passes, and always to that night's commit.
#pragma once

#include <functional>
#include <set>

#include "model/case.hpp"
#include "report/nights.hpp"

namespace kg {

// Finds what earlier nights have handed on to each case, under its own name or a former one.
class BaselineFinder {
 public:
  BaselineFinder(const EarlierNights& nights,
                 const std::function<bool(const BaselineKey&)>& has_gone);

  // Sets `revision`, and `moved` if the baseline is to move once the case has passed.
  Baseline start_of_night(const Case& one, const BaselineKey& key, const std::string& commit,
                          bool resets) const;

 private:
  using Entry = decltype(EarlierNights::baselines)::value_type;

  const Entry* former_self(const Case& one, const BaselineKey& key,
                           const std::string& problem) const;

  const EarlierNights& nights_;
  std::multimap<std::string, const Entry*> gone_;  // by name, and again by the problem's digest
  std::set<BaselineKey> surviving_;                // with names for ids
};

// `is_committed` says that the commit has all that was run.
Baseline end_of_night(Baseline start, const CaseResult& result, const std::string& commit,
                      bool is_committed);

// Whether it should have been timed against an earlier commit, which did not build or run.
bool has_lost_baseline(const Baseline& start, const CaseResult& result);

}  // namespace kg
