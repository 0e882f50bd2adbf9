#include "commands/night/night.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "commands/night/baseline.hpp"
#include "commands/night/bisect.hpp"
#include "commands/sweep.hpp"
#include "report/facts.hpp"
#include "report/nights.hpp"
#include "report/summary.hpp"
#include "resolve/git.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

Path common_work_tree(std::span<const Path> files) {
  std::set<Path> work_trees;
  for (const Path& file : files) {
    const std::optional<Path> work_tree =
        std::filesystem::is_regular_file(file) ? work_tree_of(real_path(file)) : std::nullopt;
    if (!work_tree)
      throw Error("{}: --history compares commits, and this is in no git repository",
                  file.string());
    work_trees.insert(*work_tree);
  }
  if (work_trees.size() > 1) throw Error("--history needs all the case files in one repository");
  return *work_trees.begin();
}

class Tonight {
 public:
  Tonight(const NightOptions& options, std::span<const Case> as_written)
      : options_(options),
        as_written_(as_written),
        work_tree_(common_work_tree(options.files)),
        commit_(commit_of(work_tree_, "HEAD")),
        earlier_(read_nights(options.folder, lineage_of(work_tree_, commit_))) {
    for (const Path& file : options.files)
      names_[file] = real_path(file).lexically_relative(work_tree_);
    const std::set<std::string> unselected = unselected_ids();
    std::set<std::string> files;
    for (const auto& name : names_) files.insert(name.second);
    std::map<std::string, std::string> file_of_id;
    for (const Case& one : as_written) file_of_id[one.id] = names_.at(one.file);
    const BaselineFinder finder(earlier_, [&](const BaselineKey& key) {
      if (!files.contains(key.file)) return !std::filesystem::exists(work_tree_ / key.file);
      return file_of_id.contains(key.id) ? file_of_id.at(key.id) != key.file
                                         : !unselected.contains(key.id);
    });
    for (const Case& one : as_written)
      starts_[one.id] = finder.start_of_night(one, key_of(one), commit_, options.resets_baselines);
  }

  // The cases with their baselines as originals, in the same order.
  std::vector<Case> cases() const {
    std::set<std::string> revisions;
    for (const auto& start : starts_) revisions.insert(start.second.revision);
    std::map<std::string, Case> by_id;
    for (const std::string& revision : revisions) {
      for (Case& one : cases_against(revision)) by_id[one.id] = std::move(one);
    }
    std::vector<Case> cases;
    cases.reserve(as_written_.size());
    for (const Case& written : as_written_) {
      const Baseline& start = starts_.at(written.id);
      cases.emplace_back(std::move(by_id.at(written.id))).night = {
          start.revision, !start.cost.first_bad.empty(), &written};
    }
    return cases;
  }

  // Says in the report what becomes of each baseline, and adds it to the folder.
  void record(Report& report) const {
    Night& night = report.night.emplace(Night{earlier_.last_number + 1, commit_});
    for (const std::string& error : earlier_.unreadable) night.notes.push_back("left out " + error);
    const bool is_clean = is_committed(report);
    if (!is_clean) {
      night.notes.emplace_back("some changes are not committed, so no earlier baseline moves");
    }
    size_t lost = 0;
    for (CaseResult& result : report.cases) {
      result.baseline = end_of_night(starts_.at(result.id), result, commit_, is_clean);
      result.bisect = bisect_line(result, work_tree_);
      lost += has_lost_baseline(starts_.at(result.id), result) ? 1 : 0;
    }
    if (lost > 0) {
      report.incomplete_reasons.push_back(fmt::format(
          "{} of the cases have a baseline that does not build or run; if it never will, "
          "--reset-baselines with --only starts them afresh",
          lost));
      conclude(report);
    }
    if (!as_written_.empty()) add_night(options_.folder, report);
  }

  // For a run that has stopped. Empty if nothing has been committed since a night that did not.
  std::string commits_since_last_run() const {
    for (const Case& one : as_written_) {
      const std::string& good = starts_.at(one.id).values.last_good;
      if (!good.empty() && good != commit_)
        return fmt::format("\nit last ran at {0}; git log {0}..{1} lists the commits since",
                           short_hash(good), short_hash(commit_));
    }
    return "";
  }

 private:
  std::set<std::string> unselected_ids() const {
    std::set<std::string> ids;
    if (options_.suite.only.empty()) return ids;
    SuiteOptions suite = options_.suite;
    suite.selects = [&](const std::string& id) {
      if (!any_glob_matches(options_.suite.only, id)) ids.insert(id);
      return false;
    };
    load_suite(options_.files, suite);
    return ids;
  }

  // A run with other params or another kernel must not move the baselines of the usual one.
  BaselineKey key_of(const Case& one) const {
    std::vector<std::string> overrides = one.overrides;
    if (const auto& candidate = options_.suite.candidate) overrides.push_back(*candidate);
    return {names_.at(one.file), join(overrides, " "), one.id};
  }

  std::vector<Case> cases_against(const std::string& revision) const {
    try {
      fetch_commit(work_tree_, revision);
    } catch (const Error& error) {
      throw Error("a baseline is missing: {}\nif it is gone for good, pass --reset-baselines once",
                  error.what());
    }
    SuiteOptions suite = options_.suite;
    suite.base = revision;
    suite.selects = [&](const std::string& id) {
      return starts_.contains(id) && starts_.at(id).revision == revision;
    };
    return load_suite(options_.files, suite).cases;
  }

  // An acceptance that the new baseline lacked would never be spent.
  bool is_committed(const Report& report) const {
    const auto has_new_entry = [&](const Path& file) {
      const Acceptances committed = acceptances_at(file, commit_);
      return !std::ranges::all_of(read_acceptances(file),
                                  std::bind_front(has_entry, std::cref(committed)));
    };
    return report.cases.empty() ||
           (!is_dirty(report.environment) && std::ranges::none_of(options_.files, has_new_entry));
  }

  const NightOptions& options_;
  std::span<const Case> as_written_;
  Path work_tree_;
  std::string commit_;
  EarlierNights earlier_;
  std::map<Path, std::string> names_;       // of the case files, from the top of the work tree
  std::map<std::string, Baseline> starts_;  // by id
};

}  // namespace

Report sweep_night(const NightOptions& night, const RunOptions& options,
                   std::span<const Case> as_written, const RunHooks& hooks) {
  if (night.suite.base || night.suite.original)
    throw Error("--history chooses the originals, so it takes no --base or --original");
  const Tonight tonight(night, as_written);
  const std::vector<Case> cases = tonight.cases();
  try {
    Report report = sweep("sweep", options, cases, {night.shard}, hooks);
    tonight.record(report);
    return report;
  } catch (const RunStopped& stopped) {
    Report report = stopped.report();
    const std::string commits = tonight.commits_since_last_run();
    report.incomplete_reasons.back() += commits;
    tonight.record(report);
    throw RunStopped(Error(stopped.what() + commits), std::move(report));
  }
}

}  // namespace kg
