#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "render/view/results_view.hpp"
#include "render/view/units.hpp"
#include "report/facts.hpp"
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

Cell fact_cell(const std::optional<Value>& value) {
  if (!value) return {"absent", Tone::muted};
  return {shortened(short_hash(to_string(*value)), longest_value)};
}

Line line_of(const Change& change, const CaseDiff& diff) {
  const Tone tone = tone_of(change);
  Line line{{name_of(change.kind), tone}, {change.regression ? "regression" : "", tone}};
  const Measure* measure = change.measure();
  if (const std::optional<FactChange>& fact = change.fact) {
    line.insert(line.end(), {{fact->name}, fact_cell(fact->before), fact_cell(fact->after), {}});
    return line;
  }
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

// A case that passes by itself fails only beside the old file.
std::string repro_of(const ResultRow& row, const Diff& whole) {
  if (row.repro.empty() || row.status == CaseStatus::failed) return row.repro;
  const std::string& old = whole.before->file;
  std::vector<std::string> words{row.repro, "-o - | kernelgate diff",
                                 shell_quote(old == "-" ? "OLD" : old), "-",
                                 "--only=" + shell_quote(glob_for(row.id))};
  if (whole.options.unpaired_timing) words.emplace_back("--unpaired-timing");
  std::ranges::copy(whole.options.repro_flags, std::back_inserter(words));
  return join(words, " ");
}

Entry entry_of(const CaseDiff& diff, const Diff& whole) {
  Entry entry{diff.row().id};
  if (diff.after == nullptr || diff.after->status == CaseStatus::skipped) {
    entry.status = CaseStatus::skipped;
  }
  if (diff.regressed()) {
    entry.status = CaseStatus::failed;
    entry.repro = repro_of(diff.row(), whole);
  }
  for (const Change& change : diff.changes) entry.lines.push_back(line_of(change, diff));
  return entry;
}

Section environment_section(const Diff& diff) {
  Section section{"Differences of environment", "name", {{"old", "old"}, {"new", "new"}}};
  for (const FactChange& change : diff.environment) {
    section.entries.push_back(
        {.id = change.name, .lines = {{fact_cell(change.before), fact_cell(change.after)}}});
  }
  return section;
}

std::string unproved_totals(const Diff& diff) {
  const std::vector<const Change*> slowdowns = unproved_slowdowns(diff);
  if (slowdowns.empty()) return "";
  return fmt::format(
      "; {} worse and unproved, by up to {}",
      slowdowns.size() == 1 ? "1 time is" : fmt::format("{} times are", slowdowns.size()),
      format_speedup(std::ranges::max(slowdowns, {}, &Change::factor)->factor));
}

std::string commits_of(const Diff& diff) {
  const std::string before = commit_in(*diff.before);
  const std::string after = commit_in(*diff.after);
  if (before.empty() && after.empty()) return "";
  return fmt::format("{} against {}", after.empty() ? "An unknown commit" : "Commit " + after,
                     before.empty() ? "an unknown commit" : before);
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
  return fmt::format("{}; {} in common, {} changed, {} added, {} removed{}",
                     count_of(regressed, "regression"),
                     count_of(changed + diff.unchanged.size(), "case"), changed, added, removed,
                     unproved_totals(diff));
}

std::vector<std::string> remarks_on(const Diff& diff) {
  bool new_basis = false;
  for (const CaseDiff& one : diff.changed) {
    for (const Change& change : one.changes) {
      new_basis |= change.before && change.after && change.before->basis != change.after->basis;
      new_basis |= change.kind == ChangeKind::param_changed &&
                   !conflicting_names(one.before->work, one.after->work).empty();
    }
  }
  std::vector<std::string> remarks = diff.incomplete_reasons;
  for (const ResultSet* results : {diff.before, diff.after}) add_rows_left_out(remarks, *results);
  if (!unproved_slowdowns(diff).empty() && !diff.options.unpaired_timing) {
    remarks.push_back(
        diff.other_hardware.empty()
            ? "Without --unpaired-timing, a time from a separate run counts only if it has more "
              "than doubled, beyond both spreads and for the same params."
            : fmt::format("The hardware differs ({}), so times count only with --unpaired-timing.",
                          join(diff.other_hardware, ", ")));
  }
  if (new_basis) {
    remarks.emplace_back(
        "Figures for other inputs or params, and speed-ups over another revision, do not count.");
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
  for (const CaseDiff& one : diff.changed) document.main.entries.push_back(entry_of(one, diff));
  for (const ResultRow* row : diff.unchanged) document.main.entries.push_back({row->id});
  document.commits = commits_of(diff);
  document.further = {environment_section(diff)};
  document.background = {{"Files", {{"old", diff.before->file}, {"new", diff.after->file}}}};
  mark_if_simulated(document, diff.before->environment.with(diff.after->environment));
  document.json = [&diff] { return to_json(diff); };
  return document;
}

}  // namespace kg::view
