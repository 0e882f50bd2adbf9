#include "compare/history_runs.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"

namespace kg {
namespace {

bool has_trend(const Measure& measure) {
  const MeasureRules& rules = measure.rules;
  return rules.listed && !rules.advisory && !is_text(rules.kind) &&
         rules.kind != MeasureKind::verdict && std::isfinite(measure.value) && measure.value >= 0;
}

// A year of large reports would not fit in memory whole.
void slim_down(ResultSet& results, const std::vector<std::string>& only) {
  for (auto& [key, kernel] : results.kernels)
    kernel = {.sha256 = kernel.sha256, .revision = kernel.revision};
  std::erase_if(results.rows,
                [&](const ResultRow& row) { return !any_glob_matches(only, row.id); });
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

// Shards of one commit and suite make a night, until one of them comes again.
std::vector<ResultSet> with_shards_joined(std::vector<ResultSet> files) {
  struct Joined {
    size_t run = 0;
    std::set<int> shards;
  };
  std::vector<ResultSet> runs;
  std::map<std::tuple<std::string, std::string, int>, Joined> nights;
  for (ResultSet& results : files) {
    if (const std::optional<Shard> shard = results.shard) {
      Joined& night = nights[{results.revision, shard->suite_sha256, shard->count}];
      if (night.shards.empty() || night.shards.contains(shard->index)) night = {runs.size()};
      night.shards.insert(shard->index);
      if (night.run < runs.size()) {
        ResultSet& whole = runs[night.run];
        std::ranges::move(results.rows, std::back_inserter(whole.rows));
        std::ranges::move(results.incomplete_reasons, std::back_inserter(whole.incomplete_reasons));
        whole.kernels.merge(results.kernels);
        whole.night = std::max(whole.night, results.night);
        if (std::ssize(night.shards) == shard->count) whole.shard.reset();
        continue;
      }
    }
    runs.push_back(std::move(results));
  }
  return runs;
}

}  // namespace

std::vector<ResultSet> load_runs(const Path& folder, const ResultLoader& loader,
                                 const std::vector<std::string>& only, History& history) {
  std::vector<ResultSet> files;
  for (const Path& file : files_below(folder, {".json", ".csv"})) {
    try {
      ResultSet results = loader.load_results(file);
      history.files.push_back(file);
      if (results.shard && !results.night) {
        history.ignored.push_back(file.string() + ": one shard of a sweep; merge them");
        continue;
      }
      slim_down(results, only);
      files.push_back(std::move(results));
    } catch (const UnrecognisedFile&) {
      history.ignored.push_back(file.string() + ": not a result file");
    } catch (const Error& error) {
      history.files.push_back(file);
      history.ignored.emplace_back(error.what());
    }
  }
  std::ranges::stable_sort(files, {}, [](const ResultSet& run) {
    return std::tuple(run.created_at, run.night, natural_key(run.file));
  });
  std::vector<ResultSet> runs = with_shards_joined(std::move(files));
  // A night may be there twice, as its -o file or beside its shards.
  std::set<std::tuple<std::string, std::string, int64_t>> seen;
  std::erase_if(runs, [&](const ResultSet& run) {
    return run.night && !seen.emplace(run.created_at, run.revision, *run.night).second;
  });
  return runs;
}

}  // namespace kg
