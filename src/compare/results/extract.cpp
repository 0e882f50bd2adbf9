#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/text.hpp"
#include "compare/results/readings.hpp"
#include "report/facts.hpp"

namespace kg {
namespace {

bool belongs(const TableLayout& table, const JsonPlace& row) {
  const auto holds = [&](const auto& condition) {
    return text_at(row, condition.first) == to_string(condition.second);
  };
  const auto is_like = [&](const auto& condition) {
    const std::string text = lowercase(text_at(row, condition.first));
    return std::ranges::any_of(condition.second, [&](const std::string& glob) {
      return glob_matches(lowercase(glob), text);
    });
  };
  return std::ranges::all_of(table.where, holds) && std::ranges::none_of(table.unless, holds) &&
         std::ranges::all_of(table.like, is_like);
}

Params facts_at(const JsonPlace& start, std::span<const std::string> paths) {
  Params facts;
  for (const std::string& path : paths) {
    for (const JsonPlace& place : follow(start, path))
      flatten_into(facts, place.node(), place.path);
  }
  return facts;
}

Params params_of(const TableLayout& table, const JsonPlace& row) {
  Params params = facts_at(row, table.params);
  std::erase_if(params, [&](const auto& param) {
    return !table.not_params.empty() && any_glob_matches(table.not_params, param.first);
  });
  return params;
}

// The params that tell one of these rows from another.
std::set<std::string> varying_params(const TableLayout& table, std::span<const JsonPlace> rows) {
  std::set<std::string> names;
  if (table.params.empty() || rows.empty()) return names;
  const Params first = params_of(table, rows.front());
  for (const JsonPlace& row : rows) {
    for (std::string& name : differing_names(first, params_of(table, row)))
      names.insert(std::move(name));
  }
  return names;
}

// "label/name[key=value,...]", or the row's path when none of these is there.
std::string id_of(const TableLayout& table, const JsonPlace& row,
                  const std::set<std::string>& varying) {
  std::vector<std::string> names{table.label};
  for (const std::string& path : table.name) names.push_back(text_at(row, path));
  std::erase(names, "");
  std::vector<std::string> keys;
  for (const std::string& path : table.keys) {
    for (const JsonPlace& key : follow(row, path)) {
      keys.push_back(key.path + "=" + to_string(key.node().scalar_or_json()));
    }
  }
  for (const auto& [name, value] : params_of(table, row)) {
    if (varying.contains(name)) keys.push_back(name + "=" + to_string(value));
  }
  if (names.empty() && keys.empty()) return row.path;
  return join(names, "/") + (keys.empty() ? "" : "[" + join(keys, ",") + "]");
}

// The first of these fields that is there and is not false, zero or empty.
std::optional<std::string> first_raised(const JsonPlace& row, std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    std::string text = text_at(row, path);
    if (!text.empty() && text != "false" && text != "0" && text != "[]") return text;
  }
  return std::nullopt;
}

void read_status(const TableLayout& table, const JsonPlace& place, ResultRow& row) {
  const auto failure = first_raised(place, table.failed);
  const auto raised = failure ? failure : first_raised(place, table.skipped);
  if (!raised || row.status == CaseStatus::failed) return;
  row.status = failure ? CaseStatus::failed : CaseStatus::skipped;
  row.reason = text_at(place, table.reason);
  if (row.reason.empty() && *raised != "true") row.reason = *raised;
}

void extract_rows(const FileLayout& layout, const JsonPlace& root, ResultSet& results) {
  std::vector<ResultRow>& rows = results.rows;
  std::vector<Readings> readings;
  std::unordered_map<std::string, size_t> index;
  std::unordered_map<std::string, bool> is_taken;  // by path
  for (const TableLayout& table : layout.tables) {
    std::vector<JsonPlace> places;
    for (JsonPlace& place : follow(root, table.rows)) {
      bool& taken = is_taken[place.path];
      if ((table.rest && taken) || !belongs(table, place)) continue;
      taken = true;
      places.push_back(std::move(place));
    }
    const std::set<std::string> varying = varying_params(table, places);
    for (const JsonPlace& place : places) {
      const auto [entry, added] = index.try_emplace(id_of(table, place, varying), rows.size());
      if (added) {
        rows.push_back({.id = entry->first, .work = params_of(table, place)});
        readings.emplace_back();
      }
      read_status(table, place, rows[entry->second]);
      if (rows[entry->second].status == CaseStatus::skipped) continue;
      for (const MeasureLayout& measure : table.measures) {
        // A run that has failed may give its time as 0.
        if (rows[entry->second].status == CaseStatus::passed || !is_unpaired(measure.rules.kind))
          readings[entry->second].take(measure, place);
      }
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) readings[i].finish(rows[i]);
  results.rows_left_out =
      std::ranges::count_if(is_taken, [](const auto& row) { return !row.second; });
}

}  // namespace

bool recognises(const FileLayout& layout, const Node& root) {
  return std::ranges::all_of(layout.recognise, [&](const std::string& path) {
    return follow_to_first(JsonPlace::root(root), path).has_value();
  });
}

ResultSet extract_results(const FileLayout& layout, const Node& root) {
  const JsonPlace top = JsonPlace::root(root);
  ResultSet results{.tool = layout.name,
                    .created_at = text_at(top, layout.created_at),
                    .revision = text_at(top, layout.revision),
                    .environment = facts_at(top, layout.environment),
                    .hardware = facts_at(top, layout.hardware)};
  results.environment = results.environment.with(results.hardware);
  extract_rows(layout, top, results);
  return results;
}

}  // namespace kg
