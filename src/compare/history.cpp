#include "compare/history.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "compare/history_runs.hpp"
#include "compare/history_steps.hpp"
#include "report/facts.hpp"

namespace kg {
namespace {

// "cores: 2 to 4"; empty if no fact that both have differs.
std::string change_between(const Params& before, const Params& after) {
  std::vector<std::string> parts;
  for (const std::string& name : conflicting_names(before, after)) {
    parts.push_back(
        fmt::format("{}: {} to {}", name, to_string(before.at(name)), to_string(after.at(name))));
  }
  // A tensor's shape mostly follows from a param, which says it in fewer words.
  const auto is_tensor = [](const std::string& part) { return part.starts_with("tensor "); };
  if (!std::ranges::all_of(parts, is_tensor)) std::erase_if(parts, is_tensor);
  return join(parts, ", ");
}

std::string why_incomplete(const ResultSet& results) {
  if (results.incomplete_reasons.empty()) return results.shard ? "some shards are missing" : "";
  const std::string& reason = results.incomplete_reasons.front();
  return reason.substr(0, reason.find('\n'));
}

// Builds one case's history from its rows, oldest first.
class CaseFollower {
 public:
  explicit CaseFollower(const std::string& id) : history_{id} {}

  void add(const ResultRow& row, const ResultSet& results, const std::vector<HistoryRun>& runs) {
    const size_t run = runs.size() - 1;
    if (history_.statuses.empty()) {
      history_.statuses.push_back({run, row.status, row.reason, short_hash(results.revision)});
    } else if (history_.statuses.back().status != row.status && !row.is_unmended) {
      history_.statuses.push_back(
          {run, row.status, row.reason, commits_between(runs[history_.last_run], runs[run])});
    }
    history_.last_run = run;
    if (std::string change = change_between(work_, row.work); !change.empty()) {
      history_.changes.push_back({run, std::move(change)});
      for (auto& [name, series] : series_) series.is_broken = true;
    }
    work_ = work_.with(row.work);
    if (row.is_accepted) history_.acceptances.push_back(run);
    for (const Measure& measure : row.measures) add_value(measure, row, results, run);
  }

  CaseHistory take() { return std::move(history_); }

 private:
  struct Series {
    bool is_broken = false;
    Params hardware;
    // For a speed-up: what it is over, and how fast that is beside the first of the series.
    std::string original;
    double scale = 1;
    std::map<std::string, double> by_commit;
  };

  void add_value(const Measure& measure, const ResultRow& row, const ResultSet& results,
                 size_t run) {
    auto trend = std::ranges::find(history_.trends, measure.name, &Trend::name);
    if (trend == history_.trends.end())
      trend = history_.trends.insert(trend, {measure.name, measure.rules});
    Series& series = series_[measure.name];
    double value = measure.value;
    if (measure.rules.kind == MeasureKind::speedup) {
      follow_original(series, kernel_in(results, row.original), run);
      value = series.scale * (row.is_unchanged ? 1 : value);
      series.by_commit[results.revision] = value;
    } else if (is_unpaired(measure.rules.kind) || measure.rules.kind == MeasureKind::memory) {
      series.is_broken |= !conflicting_names(series.hardware, results.hardware).empty();
      series.hardware = results.hardware;
    }
    if (series.is_broken && !trend->values.empty()) trend->restarts.push_back(trend->values.size());
    series.is_broken = false;
    trend->runs.push_back(run);
    trend->values.push_back(value);
  }

  // An original that was the candidate of an earlier run has a known speed, so the series goes on.
  void follow_original(Series& series, const KernelRecord& original, size_t run) {
    const std::string& name = original.revision.empty() ? original.sha256 : original.revision;
    if (series.is_broken) series = {.is_broken = true};
    if (name == series.original) return;
    const auto known = series.by_commit.find(original.revision);
    if (!original.revision.empty() && known != series.by_commit.end()) {
      series.scale = known->second;
    } else if (!series.original.empty()) {
      const std::string what =
          fmt::format("{} to {}", short_hash(series.original), short_hash(name));
      if (history_.changes.empty() || history_.changes.back().run != run)
        history_.changes.push_back({run, what, false});
      series = {.is_broken = true};
    }
    series.original = name;
  }

  CaseHistory history_;
  Params work_;
  std::map<std::string, Series> series_;  // by measure
};

}  // namespace

std::string commits_between(const HistoryRun& earlier, const HistoryRun& later) {
  if (later.revision.empty() || earlier.revision.empty() || earlier.revision == later.revision)
    return short_hash(later.revision);
  return short_hash(earlier.revision) + ".." + short_hash(later.revision);
}

History read_history(const Path& folder, const ResultLoader& loader,
                     const std::vector<std::string>& only) {
  History history;
  std::vector<CaseFollower> followers;
  std::map<std::string, size_t> index;
  Params hardware;
  for (const ResultSet& results : load_runs(folder, loader, only, history)) {
    history.runs.push_back({results.file, results.created_at, results.revision,
                            change_between(hardware, results.hardware), why_incomplete(results)});
    hardware = hardware.with(results.hardware);
    for (const ResultRow& row : results.rows) {
      const auto [entry, added] = index.try_emplace(row.id, followers.size());
      if (added) followers.emplace_back(row.id);
      followers[entry->second].add(row, results, history.runs);
    }
  }
  for (CaseFollower& follower : followers)
    find_steps(history.cases.emplace_back(follower.take()), history.runs);
  return history;
}

}  // namespace kg
