#include "commands/rank.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

RankedCandidate run_candidate(Runner& runner, const std::string& kernel,
                              std::span<const Case> cases) {
  RankedCandidate ranked{kernel};
  try {
    for (const Case& one : cases) runner.load_candidate(one);
  } catch (const Error& error) {
    ranked.error = abridged(error.what());
    return ranked;
  }
  for (const Case& one : cases) {
    runner.kernels_of(one);
    CaseResult& result = ranked.cases.emplace_back(runner.run(one));
    result.repro += " --candidate " + shell_quote(kernel);
    if (is_wrong(result)) break;
  }
  return ranked;
}

}  // namespace

Ranking rank(RunOptions options, std::span<const Entrant> entrants, const OnProgress& on_progress,
             const std::function<void(std::span<const Path>)>& check_inputs) {
  options.reuses_oracles = true;
  std::vector<Case> all;
  for (const Entrant& entrant : entrants)
    all.insert(all.end(), entrant.cases.begin(), entrant.cases.end());
  Runner runner(std::move(options), all);
  check_inputs(runner.input_files());
  Ranking ranking{runner.start_report("rank")};
  std::span<const Case> rest = all;
  for (const Entrant& entrant : entrants) {
    on_progress(ranking.candidates.size(), entrants.size(), entrant.kernel);
    ranking.candidates.push_back(
        run_candidate(runner, entrant.kernel, rest.first(entrant.cases.size())));
    rest = rest.subspan(entrant.cases.size());
  }
  check_inputs(runner.input_files());
  ranking.heading.environment = ranking.heading.environment.with(runner.device_facts());
  ranking.heading.kernels = runner.kernel_records();
  put_in_order(ranking.candidates);
  return ranking;
}

}  // namespace kg
