#include "compare/history.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "stats/change_points.hpp"

namespace kg {
namespace {

namespace fs = std::filesystem;

// The least step worth reporting, as a factor. Errors move a little with any change of rounding.
double least_step(MeasureKind kind) {
  if (kind == MeasureKind::error) return 1.5;
  return kind == MeasureKind::memory ? 1.1 : 1.015;
}

bool has_trend(const Measure& measure) {
  const MeasureRules& rules = measure.rules;
  return rules.listed && !rules.advisory && !is_text(rules.kind) &&
         rules.kind != MeasureKind::verdict && std::isfinite(measure.value) && measure.value >= 0;
}

std::vector<Path> json_files_below(const Path& folder) {
  std::error_code problem;
  const fs::recursive_directory_iterator walk(folder, problem);
  if (problem) throw Error("{}: {}", folder.string(), problem.message());
  std::vector<Path> files;
  for (const fs::directory_entry& entry : walk) {
    if (entry.is_regular_file() && lowercase(entry.path().extension().string()) == ".json") {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

// Keeps only what a trend needs, since a year of large reports would not fit in memory whole.
void slim_down(ResultSet& results, const std::vector<std::string>& only) {
  results.kernels.clear();
  std::erase_if(results.rows, [&](const ResultRow& row) {
    const auto matches = [&](const std::string& glob) { return glob_matches(glob, row.id); };
    return !only.empty() && std::ranges::none_of(only, matches);
  });
  for (ResultRow& row : results.rows) {
    std::erase_if(row.measures, [](const Measure& measure) { return !has_trend(measure); });
    row.measures.shrink_to_fit();
  }
}

// With each run of digits padded, so that "night9" sorts before "night10".
std::string natural_key(std::string_view name) {
  constexpr size_t padded_digits = 20;
  std::string key;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits > 0 && digits < padded_digits) key.append(padded_digits - digits, '0');
    key += name.substr(0, std::max<size_t>(digits, 1));
    name.remove_prefix(std::max<size_t>(digits, 1));
  }
  return key;
}

std::vector<ResultSet> load_runs(const Path& folder, const ResultLoader& loader,
                                 const std::vector<std::string>& only, History& history) {
  std::vector<ResultSet> runs;
  for (const Path& file : json_files_below(folder)) {
    try {
      ResultSet results = loader.load_results(file);
      history.files.push_back(file);
      if (results.is_shard) {
        history.ignored.push_back(file.string() + ": one shard of a sweep; merge them");
        continue;
      }
      slim_down(results, only);
      runs.push_back(std::move(results));
    } catch (const UnrecognisedFile&) {
      history.ignored.push_back(file.string() + ": not a result file");
    }
  }
  std::ranges::stable_sort(runs, {}, [](const ResultSet& run) {
    return std::pair(run.created_at, natural_key(run.file));
  });
  return runs;
}

void add_row(CaseHistory& history, const ResultRow& row, size_t run) {
  history.last_run = run;
  if (history.statuses.empty() || history.statuses.back().status != row.status) {
    history.statuses.push_back({run, row.status});
  }
  for (const Measure& measure : row.measures) {
    auto trend = std::ranges::find(history.trends, measure.name, &Trend::name);
    if (trend == history.trends.end()) {
      trend = history.trends.insert(trend, {measure.name, measure.rules});
    }
    trend->runs.push_back(run);
    trend->values.push_back(measure.value);
  }
}

// On the logarithms, since noise and steps are both in proportion to the level.
void find_steps(Trend& trend, const std::vector<HistoryRun>& runs) {
  const double floor = std::max(trend.rules.floor, 1e-300);
  std::vector<double> logs;
  logs.reserve(trend.values.size());
  for (const double value : trend.values) logs.push_back(std::log(std::max(value, floor)));
  for (const ChangePoint& point :
       find_change_points(logs, std::log(least_step(trend.rules.kind)))) {
    const bool worse = trend.rules.kind != MeasureKind::metric &&
                       (point.after > point.before) == (trend.rules.better == Better::lower);
    const size_t run = trend.runs[point.index];
    trend.steps.push_back({run, runs[run], std::exp(point.before), std::exp(point.after), worse});
  }
}

}  // namespace

History read_history(const Path& folder, const ResultLoader& loader,
                     const std::vector<std::string>& only) {
  History history;
  std::map<std::string, size_t> index;
  for (const ResultSet& results : load_runs(folder, loader, only, history)) {
    for (const ResultRow& row : results.rows) {
      const auto [entry, added] = index.try_emplace(row.id, history.cases.size());
      if (added) history.cases.push_back({row.id});
      add_row(history.cases[entry->second], row, history.runs.size());
    }
    history.runs.push_back({results.file, results.created_at, results.revision});
  }
  for (CaseHistory& one : history.cases) {
    for (Trend& trend : one.trends) find_steps(trend, history.runs);
  }
  return history;
}

}  // namespace kg
