#include "render/view/results_view.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "render/view/units.hpp"
#include "report/facts.hpp"
#include "report/summary.hpp"

namespace kg::view {
namespace {

constexpr size_t digest_digits = 12;
constexpr size_t longest_value = 60;

Cell spread_cell(const Measure& measure) {
  if (!measure.spread) return {};
  const MeasureKind kind = measure.rules.kind;
  return {format_measure(kind, measure.spread->low) + " to " +
              format_measure(kind, measure.spread->high),
          Tone::muted};
}

Entry entry_of(const ResultRow& row) {
  Entry entry{row.id, row.status};
  const Cell status{name_of(row.status), tone_of(row.status)};
  for (const Measure& measure : row.measures) {
    if (!measure.rules.listed) continue;
    const std::string& kind = measure_kind_names()[static_cast<size_t>(measure.rules.kind)];
    entry.lines.push_back(
        {status, {measure.name}, {kind}, measure_cell(measure), spread_cell(measure)});
  }
  if (entry.lines.empty()) entry.lines.push_back({status, {}, {}, {}, {}});
  if (!row.reason.empty()) entry.notes.push_back({status.tone, status.text, "", row.reason});
  return entry;
}

}  // namespace

std::string commit_in(const ResultSet& results) {
  return results.environment.contains("git_revision") ? kg::commit_in(results.environment)
                                                      : short_hash(results.revision);
}

void add_rows_left_out(std::vector<std::string>& remarks, const ResultSet& results) {
  if (results.rows_left_out == 0) return;
  remarks.push_back(fmt::format("The layout leaves out {} of {}.",
                                count_of(results.rows_left_out, "row"), results.file));
}

std::string format_measure(MeasureKind kind, double value) {
  if (kind == MeasureKind::error) return format_error(value);
  if (kind == MeasureKind::time) return format_time(value);
  if (kind == MeasureKind::speedup) return format_speedup(value);
  return kind == MeasureKind::memory ? format_bytes(value) : format_number(value);
}

Cell measure_cell(const Measure& measure) {
  const MeasureKind kind = measure.rules.kind;
  if (kind == MeasureKind::digest) return {measure.text.substr(0, digest_digits)};
  if (kind == MeasureKind::exact) return {shortened(measure.text, longest_value)};
  if (kind == MeasureKind::verdict) return {to_string(value_of(measure))};
  Cell cell{format_measure(kind, measure.value), Tone::plain, measure.value};
  if (kind == MeasureKind::speedup) cell.interval = measure.spread;
  return cell;
}

Cell ratio_cell(double before, double after, Tone tone) {
  const double ratio = after / before;
  if (!std::isfinite(ratio) || before < 1e-299) return {};
  const double percent = (ratio - 1) * 100;
  return {ratio >= 10 || (ratio > 1e-200 && ratio <= 0.1) ? "x" + format_number(ratio)
                                                          : fmt::format("{:+.1f}%", percent),
          tone, percent};
}

Document view_of(const ResultSet& results) {
  Document document{.title = results.tool + " results"};
  document.main = {"Rows",
                   "row",
                   {{"status", "status"},
                    {"measure", "measure"},
                    {"kind"},
                    {"value", "value", true},
                    {"spread", "spread"}}};
  for (const ResultRow& row : results.rows) document.main.entries.push_back(entry_of(row));
  document.totals = fmt::format("{}, {}", results.tool, status_totals(document.main));
  if (!results.revision.empty()) document.commits = "Commit " + commit_in(results);
  if (results.rows.empty()) {
    document.status = RunStatus::incomplete;
    document.remarks.push_back(results.file + " holds no results");
  }
  add_rows_left_out(document.remarks, results);
  document.background = {{"Environment", results.environment}};
  document.json = [&results] { return to_json(results); };
  return document;
}

}  // namespace kg::view
