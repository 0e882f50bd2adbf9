#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.hpp"
#include "render/view/results_view.hpp"
#include "render/view/units.hpp"
#include "report/summary.hpp"

namespace kg::view {
namespace {

constexpr size_t longest_value = 70;

Tone tone_of(const Change& change) {
  if (change.regression) return Tone::bad;
  if (is_improvement(change.kind)) return Tone::good;
  return change.kind == ChangeKind::added ? Tone::plain : Tone::warning;
}

Cell status_cell(const ResultRow* row) {
  if (row == nullptr) return {};
  const std::string reason = row->reason.empty() ? "" : ": " + row->reason;
  return {shortened(name_of(row->status) + reason, longest_value)};
}

// Two texts that differ only far in would look the same if both were cut at the front.
Cell side_cell(const Measure* measure, const Measure* other) {
  if (measure == nullptr) return {};
  Cell cell = measure_cell(*measure);
  if (other == nullptr || !is_text(measure->rules.kind) || cell.text != measure_cell(*other).text) {
    return cell;
  }
  constexpr size_t context = 8;
  const std::string& text = measure->text;
  const auto common =
      static_cast<size_t>(std::ranges::mismatch(text, other->text).in1 - text.begin());
  return {"..." + shortened(text.substr(common - std::min(common, context)), 3 * context)};
}

Line line_of(const Change& change, const CaseDiff& diff) {
  const Tone tone = tone_of(change);
  Line line{{name_of(change.kind), tone}, {change.regression ? "regression" : "", tone}};
  const Measure* measure = change.measure();
  if (measure == nullptr) {
    line.insert(line.end(), {{}, status_cell(diff.before), status_cell(diff.after), {}});
    return line;
  }
  const MeasureKind kind = measure->rules.kind;
  line.push_back({measure->name + (is_unpaired(kind) ? " (unpaired)" : "")});
  line.push_back(side_cell(change.before, change.after));
  line.push_back(side_cell(change.after, change.before));
  const bool has_ratio = change.before != nullptr && change.after != nullptr && !is_text(kind) &&
                         kind != MeasureKind::verdict;
  line.push_back(has_ratio ? ratio_cell(change.before->value, change.after->value, tone) : Cell{});
  return line;
}

Entry entry_of(const CaseDiff& diff) {
  Entry entry{diff.row().id};
  if (diff.after == nullptr || diff.after->status == CaseStatus::skipped) {
    entry.status = CaseStatus::skipped;
  }
  if (diff.regressed()) {
    entry.status = CaseStatus::failed;
    entry.repro = diff.row().repro;
  }
  for (const Change& change : diff.changes) entry.lines.push_back(line_of(change, diff));
  return entry;
}

Cell fact_cell(const std::optional<Value>& value) {
  if (!value) return {"absent", Tone::muted};
  const std::string text = to_string(*value);
  const bool is_digest =
      text.size() >= 40 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
  return {is_digest ? text.substr(0, 12) : shortened(text, longest_value)};
}

Section environment_section(const Diff& diff) {
  Section section{"Differences of environment", "name", {{"old", "old"}, {"new", "new"}}};
  for (const EnvironmentChange& change : diff.environment) {
    section.entries.push_back(
        {.id = change.name, .lines = {{fact_cell(change.before), fact_cell(change.after)}}});
  }
  return section;
}

std::string totals_of(const Diff& diff) {
  size_t regressed = 0;
  size_t added = 0;
  size_t removed = 0;
  for (const CaseDiff& one : diff.changed) {
    regressed += one.regressed();
    added += one.before == nullptr;
    removed += one.after == nullptr;
  }
  const size_t changed = diff.changed.size() - added - removed;
  return fmt::format("{}; {} in common, {} changed, {} added, {} removed",
                     count_of(regressed, "regression"),
                     count_of(changed + diff.unchanged.size(), "case"), changed, added, removed);
}

std::vector<std::string> remarks_on(const Diff& diff) {
  bool unpaired = false;
  bool new_basis = false;
  for (const CaseDiff& one : diff.changed) {
    for (const Change& change : one.changes) {
      unpaired |= change.kind == ChangeKind::time_worse && !diff.options.unpaired_timing;
      new_basis |= change.before && change.after && change.before->basis != change.after->basis;
    }
  }
  std::vector<std::string> remarks = diff.incomplete_reasons;
  if (unpaired) {
    remarks.emplace_back(
        "Times from separate runs are unpaired, and count only with --unpaired-timing.");
  }
  if (new_basis) {
    remarks.emplace_back(
        "Errors on other inputs, and speed-ups over another revision, do not count.");
  }
  return remarks;
}

}  // namespace

Document view_of(const Diff& diff) {
  Document document{"kernelgate diff", diff.status, totals_of(diff), remarks_on(diff)};
  document.main = {"Changes",
                   "case",
                   {{"change", "change"},
                    {"regression", "counts as"},
                    {"measure", "measure"},
                    {"old", "old", true},
                    {"new", "new", true},
                    {"percent", "by", true}}};
  for (const CaseDiff& one : diff.changed) document.main.entries.push_back(entry_of(one));
  for (const ResultRow* row : diff.unchanged) document.main.entries.push_back({row->id});
  document.further = {environment_section(diff)};
  document.background = {{"Files", {{"old", diff.before->file}, {"new", diff.after->file}}}};
  mark_if_simulated(document, diff.before->environment.with(diff.after->environment));
  document.json = [&diff] { return to_json(diff); };
  return document;
}

}  // namespace kg::view
