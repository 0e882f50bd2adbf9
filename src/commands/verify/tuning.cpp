#include "report/tuning.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "commands/tune.hpp"
#include "commands/verify/steps.hpp"

namespace kg {

std::set<std::string> cases_that_may_be_slow(const Tuning& tuning) {
  std::set<std::string> ids;
  for (const TunedSetting& setting : tuning.settings) {
    if (tuning.choice && (!tuning.held_out.empty() || setting.params != *tuning.choice))
      ids.insert(setting.cases.begin(), setting.cases.end());
  }
  return ids;
}

void recompute_tuning(const std::map<std::string, Case>& cases, Report& report,
                      Disagreements& found) {
  std::map<std::string_view, const CaseResult*> results;
  for (const CaseResult& result : report.cases) results[result.id] = &result;
  const auto find = [&](const std::string& id) -> std::pair<const Case&, const CaseResult&> {
    if (!cases.contains(id)) throw Error("the report has no readable case {}", id);
    return {cases.at(id), *results.at(id)};
  };
  Tuning& tuning = report.tuning.value();
  const Criterion criterion(tuning.criterion);
  try {
    for (TunedSetting& setting : tuning.settings) {
      std::vector<CaseResult> own;
      setting.rejected.clear();
      for (const std::string& id : setting.cases) {
        const auto [one, result] = find(id);
        if (setting.rejected.empty()) setting.rejected = objection(one, result);
        own.push_back(result);
      }
      setting.score = setting.rejected.empty() ? criterion.score(own) : std::nullopt;
    }
    tuning.rule = criterion.rule();
    tuning.choice = choose(tuning.settings, criterion);
    tuning.confirmed = !tuning.held_out.empty() &&
                       std::ranges::all_of(tuning.held_out, [&](const std::string& id) {
                         return std::apply(confirms, find(id));
                       });
  } catch (const Error& error) {
    found.push_back({"tuning", error.what()});
  }
}

}  // namespace kg
