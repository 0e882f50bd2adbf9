#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"
#include "compare/results/readings.hpp"

namespace kg {
namespace {

bool belongs(const TableLayout& table, const JsonPlace& row) {
  const auto holds = [&](const auto& condition) {
    return text_at(row, condition.first) == to_string(condition.second);
  };
  return std::ranges::all_of(table.where, holds) && std::ranges::none_of(table.unless, holds);
}

// "label/name[key=value,...]", or the row's path when none of these is there.
std::string id_of(const TableLayout& table, const JsonPlace& row) {
  std::vector<std::string> names{table.label};
  for (const std::string& path : table.name) names.push_back(text_at(row, path));
  std::erase(names, "");
  std::vector<std::string> keys;
  for (const std::string& path : table.keys) {
    for (const JsonPlace& key : follow(row, path)) {
      keys.push_back(key.path + "=" + to_string(key.node().scalar_or_json()));
    }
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

std::vector<ResultRow> extract_rows(const FileLayout& layout, const JsonPlace& root) {
  std::vector<ResultRow> rows;
  std::vector<Readings> readings;
  std::unordered_map<std::string, size_t> index;
  for (const TableLayout& table : layout.tables) {
    for (const JsonPlace& place : follow(root, table.rows)) {
      if (!belongs(table, place)) continue;
      const auto [entry, added] = index.try_emplace(id_of(table, place), rows.size());
      if (added) {
        rows.push_back({entry->first});
        readings.emplace_back();
      }
      read_status(table, place, rows[entry->second]);
      if (rows[entry->second].status == CaseStatus::skipped) continue;
      for (const MeasureLayout& measure : table.measures)
        readings[entry->second].take(measure, place);
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) readings[i].finish(rows[i]);
  return rows;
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
                    .rows = extract_rows(layout, top)};
  for (const std::string& path : layout.environment) {
    for (const JsonPlace& place : follow(top, path)) {
      flatten_into(results.environment, place.node(), place.path);
    }
  }
  return results;
}

}  // namespace kg
