#include "commands/sweep.hpp"

#include <algorithm>

#include "base/sha256.hpp"
#include "report/shards.hpp"

namespace kg {
namespace {

Shard described(Shard shard, Runner& runner, std::span<const Case> cases) {
  std::string digests;
  // A shard that has finished may already have moved the baselines of its cases.
  for (const Case& one : cases)
    digests += runner.digest_of_case(one.night ? *one.night->as_written : one);
  shard.suite_sha256 = sha256(digests);
  shard.suite_size = std::ssize(cases);
  return shard;
}

// A case that is not selected may have a kernel that does not build, and that is no error here.
std::optional<CaseResult> unselected_result(Run& run, const Case& one) {
  try {
    std::optional<CaseResult> result = run.finished(one);
    if (result) run.runner().add_files(one, run.report());
    return result;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Planned> plan(Run& run, std::span<const Case> cases, const SweepOptions& options) {
  std::vector<Planned> planned;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!options.shard || shard_of(i, options.shard->count) == options.shard->index)
      planned.push_back({&cases[i], run.finished(cases[i])});
  }
  run.explain_resuming(
      std::ranges::count_if(planned, [](const Planned& one) { return one.result.has_value(); }),
      planned.size());
  // A shard must hold its share of the selection and no more.
  if (options.whole_suite.empty() || options.shard || planned.empty()) return planned;
  std::vector<Planned> all;
  auto next = planned.begin();
  for (const Case& one : options.whole_suite) {
    if (next != planned.end() && next->definition->id == one.id) {
      all.push_back(std::move(*next++));
    } else if (auto result = unselected_result(run, one)) {
      all.push_back({&one, std::move(result)});
    }
  }
  return all;
}

}  // namespace

Report sweep(const std::string& command, const RunOptions& options, std::span<const Case> cases,
             const SweepOptions& sweep, const RunHooks& hooks) {
  Run run(command, options, cases, hooks);
  Report& report = run.report();
  if (sweep.shard) report.shard = described(*sweep.shard, run.runner(), cases);
  if (sweep.shard && cases.empty()) report.incomplete_reasons.emplace_back("no case is selected");
  return run.complete([&] {
    std::vector<Planned> planned = plan(run, cases, sweep);
    const size_t total =
        std::ranges::count_if(planned, [](const Planned& one) { return !one.result; });
    size_t done = 0;
    const auto add_results = [&] {
      for (Planned& one : planned) {
        if (one.result) report.cases.push_back(std::move(*one.result));
      }
    };
    try {
      run.run(planned, [&](const Case& one) { hooks.on_progress(done++, total, one.id); });
    } catch (const Error&) {
      add_results();
      throw;
    }
    add_results();
  });
}

}  // namespace kg
