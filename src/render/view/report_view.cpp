#include "render/view/report_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "render/view/device_view.hpp"
#include "render/view/units.hpp"
#include "report/facts.hpp"
#include "report/json.hpp"
#include "report/summary.hpp"

namespace kg::view {
namespace {

// Its verdict says only that it is within what was accepted.
bool is_accepted(std::optional<TimingVerdict> verdict, const CaseResult& result) {
  return verdict == TimingVerdict::same && !result.accepted.empty();
}

using Against = std::optional<Comparison> OutputMetrics::*;

// The largest of a figure over a case's outputs; NaN beats every number.
std::optional<double> worst(const CaseResult& result, Against against, auto Comparison::*figure) {
  std::optional<double> largest;
  for (const OutputRecord& output : result.outputs) {
    const std::optional<Comparison>& comparison = output.metrics.*against;
    if (!comparison) continue;
    const std::optional<double> value = *comparison.*figure;
    if (value && (!largest || std::isnan(*value) || *value > *largest)) largest = value;
  }
  return largest;
}

Cell error_cell(const CaseResult& result, Against against) {
  return number_cell(worst(result, against, &Comparison::relative_l2), format_error);
}

Cell budget_cell(const CaseResult& result) {
  const auto score =
      worst(result, &OutputMetrics::candidate_vs_fp64_sample, &Comparison::tight_score);
  if (!score) return {};
  const Tone outside = result.status == CaseStatus::failed ? Tone::bad : Tone::warning;
  return {*score < 1000 ? fmt::format("{:.2f}", *score) : fmt::format("{:.1e}", *score),
          *score <= 1 ? Tone::plain : outside, score};
}

Cell speedup_cell(const Timing& timing) {
  Cell cell = number_cell(timing.round.speedup, format_speedup, tone_of(timing.verdict));
  cell.interval = timing.round.speedup_interval;
  return cell;
}

Cell findings_cell(const CaseResult& result) {
  std::vector<std::string> kinds;
  for (const Finding& finding : result.findings) {
    const std::string kind(name_of(finding.kind));
    if (std::ranges::find(kinds, kind) == kinds.end()) kinds.push_back(kind);
  }
  return {join(kinds, " "), result.status == CaseStatus::failed ? Tone::bad : Tone::warning};
}

struct CaseColumn {
  Column column;
  Cell (*cell)(const CaseResult&);
};

struct TimingColumn {
  Column column;
  Cell (*cell)(const Timing&);
};

const std::vector<CaseColumn> case_columns{
    {{"status", "status"},
     [](const CaseResult& c) {
       return Cell{name_of(c.status), view::tone_of(c.status)};
     }},
    {{"op"}, [](const CaseResult& c) { return Cell{c.op}; }},
    {{"relative_l2_vs_fp64", "vs fp64", true},
     [](const CaseResult& c) { return error_cell(c, &OutputMetrics::candidate_vs_fp64_sample); }},
    {{"original_relative_l2_vs_fp64"},
     [](const CaseResult& c) { return error_cell(c, &OutputMetrics::original_vs_fp64_sample); }},
    {{"relative_l2_vs_original", "vs original", true},
     [](const CaseResult& c) {
       // People see it only where it decides: when there is no reference.
       Cell cell = error_cell(c, &OutputMetrics::candidate_vs_original);
       if (error_cell(c, &OutputMetrics::candidate_vs_fp64_sample).number) cell.text.clear();
       return cell;
     }},
    {{"budget_score", "budget", true}, budget_cell},
};

const std::vector<TimingColumn> timing_columns{
    {{"original_ms", "original", true},
     [](const Timing& t) {
       return t.original ? number_cell(t.original->median_ms, format_time) : Cell{};
     }},
    {{"candidate_ms", "candidate", true},
     [](const Timing& t) { return number_cell(t.candidate.median_ms, format_time); }},
    {{"speedup", "speed-up", true}, speedup_cell},
    {{"speedup_interval", "interval", true},
     [](const Timing& t) { return interval_cell(t.round.speedup_interval); }},
};

// Unless a run is about memory, CSV alone has it.
std::vector<Column> last_columns(bool shows_memory, bool shows_device) {
  return {{"verdict", "verdict"},
          {"original_peak_bytes", shows_memory ? "original peak" : "", true},
          {"candidate_peak_bytes", shows_memory ? "candidate peak" : "", true},
          {"findings", "findings"},
          {"waived"},
          {"oracle"},
          {"max_ulp"},
          {"device", shows_device ? "ran on" : ""}};
}

Cell ulp_cell(const CaseResult& result) {
  std::optional<double> most;
  for (const OutputRecord& output : result.outputs) {
    const OutputMetrics& metrics = output.metrics;
    for (const auto& against : {metrics.candidate_vs_fp64_sample, metrics.candidate_vs_original})
      most = std::max(most, against ? against->max_ulp : std::nullopt);
  }
  return number_cell(most, [](double places) { return fmt::format("{:.3g}", places); });
}

Line last_cells(const CaseResult& result) {
  return {verdict_cell(result.timing ? result.timing->verdict : std::nullopt, result),
          number_cell(original_peak_bytes(result), format_bytes),
          number_cell(candidate_peak_bytes(result), format_bytes),
          findings_cell(result),
          {join(result.waived, " ")},
          {result.oracle ? result.oracle->kind : ""},
          ulp_cell(result),
          {where_it_ran(result)}};
}

Line line_of(const CaseResult& result) {
  Line line;
  line.reserve(case_columns.size() + timing_columns.size());
  for (const CaseColumn& column : case_columns) line.push_back(column.cell(result));
  for (const TimingColumn& column : timing_columns) {
    line.push_back(result.timing ? column.cell(*result.timing) : Cell{});
  }
  std::ranges::move(last_cells(result), std::back_inserter(line));
  return line;
}

Note note_of(const Finding& finding) {
  std::vector<std::string> context{finding.kernel, finding.output, finding.stage};
  std::erase(context, "");
  return {finding.severity == Severity::failure ? Tone::bad : Tone::warning,
          std::string(name_of(finding.kind)),
          join(context, ", "),
          finding.message + (finding.saved.empty() ? "" : "\nsaved in " + finding.saved),
          finding.case_file,
          finding.map};
}

Note inconclusive_note(const Timing& timing) {
  std::string text = timing.reason;
  if (timing.budget_needed_s && text.find("--time-budget") == std::string::npos) {
    text += fmt::format("{}about --time-budget {} would decide", text.empty() ? "" : "; ",
                        format_number(std::ceil(*timing.budget_needed_s)));
  }
  return {Tone::warning, "inconclusive", "timing", text};
}

Chart samples_chart(const TimingRound& round) {
  Series original{"original"};
  Series candidate{"candidate"};
  for (const TimingSample& sample : round.samples) {
    const auto pair = static_cast<double>(candidate.points.size() + 1);
    if (sample.original_ms) original.points.push_back({pair, *sample.original_ms});
    candidate.points.push_back({pair, sample.candidate_ms});
  }
  return {.title = "Paired samples",
          .x_label = "pair",
          .unit = "ms",
          .joined = false,
          .series = {std::move(candidate), std::move(original)}};
}

Entry entry_of(const CaseResult& result) {
  Entry entry{result.id, result.status, {line_of(result)}, {}, result.repro, result.wall_ms / 1e3};
  for (const Finding& finding : result.findings) entry.notes.push_back(note_of(finding));
  if (!result.skip_reason.empty()) {
    entry.notes.push_back({Tone::muted, "skipped", "", result.skip_reason});
  }
  if (const auto& oracle = result.oracle;
      oracle && !oracle->fallback.empty() && oracle->fallback != no_reference_reason)
    entry.notes.push_back(
        {Tone::muted, "oracle", oracle->kind,
         oracle->fallback + (oracle->kind == "original"
                                 ? "\nso budgets are guessed and no generic probes run"
                                 : "")});
  add_night_notes(entry, result);
  if (const std::optional<Timing>& timing = result.timing) {
    if (timing->verdict == TimingVerdict::inconclusive) {
      entry.notes.push_back(inconclusive_note(*timing));
    }
    if (timing->values == "new") {
      entry.notes.push_back(
          {Tone::muted, "new values", "timing",
           "one side was quicker on the repeated values, so each pair got new ones"});
    }
    if (!timing->clock_reason.empty())
      entry.notes.push_back(
          {Tone::muted, "both sides timed by the wall clock", "timing", timing->clock_reason});
    if (!timing->passes_not_timed.empty())
      entry.notes.push_back(
          {Tone::muted, "both passes timed as one", "timing", timing->passes_not_timed});
    if (!timing->round.samples.empty()) entry.charts.push_back(samples_chart(timing->round));
  }
  return entry;
}

std::string timing_totals(const Report& report) {
  std::map<TimingVerdict, size_t> verdicts;
  std::vector<double> speedups;
  size_t unchanged = 0;
  size_t accepted = 0;
  for (const CaseResult& result : report.cases) {
    unchanged += result.unchanged == true ? 1 : 0;
    if (result.unchanged == true) continue;
    if (!result.timing || !result.timing->verdict) continue;
    if (is_accepted(result.timing->verdict, result)) {
      ++accepted;
      continue;
    }
    if (report.tuning && std::ranges::count(report.tuning->held_out, result.id) == 0) continue;
    ++verdicts[*result.timing->verdict];
    if (const auto speedup = result.timing->round.speedup) speedups.push_back(*speedup);
  }
  std::string text;
  for (const auto& [verdict, count] : verdicts) {
    text += fmt::format("{} {} {}", text.empty() ? ";" : ",", count, name_of(verdict));
  }
  if (unchanged > 0) text += fmt::format("{} {} unchanged", text.empty() ? ";" : ",", unchanged);
  if (accepted > 0) text += fmt::format("{} {} accepted", text.empty() ? ";" : ",", accepted);
  if (speedups.size() < 2) return text;
  double log_sum = 0;
  for (const double speedup : speedups) log_sum += std::log(speedup);
  const double mean = std::exp(log_sum / static_cast<double>(speedups.size()));
  return text + "; geometric mean speed-up " + format_speedup(mean);
}

// A pass with no original says nothing of speed, and the summary must not let it seem to.
std::string untimed_totals(const Report& report) {
  const auto lacks_original = [](const CaseResult& result) {
    return has_finding(result.findings, FindingKind::original_unavailable);
  };
  const auto is_paired = [](const CaseResult& result) {
    return result.timing && result.timing->verdict;
  };
  const size_t count = std::ranges::count_if(report.cases, lacks_original);
  if (count == 0) return "";
  if (std::ranges::none_of(report.cases, is_paired))
    return "; nothing was timed against an original, as none is available";
  return fmt::format("; {} not timed against an original", count_of(count, "case"));
}

std::string waived_totals(const Report& report) {
  const std::map<std::string, std::string> phrases{
      {"original_too_costly", "the original ran out of time or memory"},
      {"unsupported", R"(a kernel said "unsupported")"},
      {"base_unavailable", "the base is new or broken"},
      {"base_differs", "the base's values differ, and the case's own original has judged them"},
      {"not_called", "the case is too invalid to call a kernel with"},
      {"interpreted", "a kernel in Triton's interpreter cannot be timed"},
      {"original_failed", "the original failed"}};
  std::vector<std::string> parts;
  for (const auto& [reason, count] : count_waived(report)) {
    parts.push_back(
        fmt::format("{} as {}", count, phrases.contains(reason) ? phrases.at(reason) : reason));
  }
  return parts.empty() ? "" : "; passed with a check left out: " + join(parts, ", ");
}

void add_changed_cases(Document& document, const BaseRecord& base) {
  const auto add = [&](std::string_view change, std::span<const std::string> ids) {
    constexpr size_t most_named = 12;
    if (ids.empty()) return;
    const size_t named = std::min(ids.size(), most_named);
    document.remarks.push_back(
        fmt::format("{} since {}: {}{}.", change, base.revision, join(ids.first(named), ", "),
                    named < ids.size() ? fmt::format(" and {} more", ids.size() - named) : ""));
  };
  for (const std::string& note : base.notes) document.remarks.push_back(note + ".");
  add("Cases that are new", base.new_cases);
  add("Cases that were removed", base.removed_cases);
}

Params kernel_facts(const Report& report) {
  Params facts;
  for (const auto& [name, kernel] : report.kernels) {
    std::vector<std::string> parts{kernel.language, kernel.compiler, join(kernel.flags, " "),
                                   kernel.revision, kernel.sha256};
    std::erase(parts, "");
    facts[name] = join(parts, ", ");
  }
  return facts;
}

}  // namespace

Cell verdict_cell(std::optional<TimingVerdict> verdict, const CaseResult& result) {
  if (result.unchanged == true) return {"unchanged", Tone::muted};
  if (is_accepted(verdict, result)) return {"accepted", Tone::muted};
  return verdict ? Cell{std::string(name_of(*verdict)), tone_of(verdict)} : Cell{};
}

Tone tone_of(std::optional<TimingVerdict> verdict) {
  if (verdict == TimingVerdict::faster) return Tone::good;
  if (verdict == TimingVerdict::slower) return Tone::bad;
  return verdict == TimingVerdict::inconclusive ? Tone::warning : Tone::plain;
}

Document view_of(const Report& report) {
  Document document;
  document.title = "kernelgate " + (report.command.empty() ? "report" : report.command);
  if (report.shard) {
    document.title += fmt::format(", shard {}/{}", report.shard->index, report.shard->count);
  }
  document.status = report.status;
  document.remarks = report.incomplete_reasons;
  document.main.title = "Cases";
  const std::vector<std::string> devices = where_they_ran(report);
  for (const CaseColumn& column : case_columns) document.main.columns.push_back(column.column);
  for (const TimingColumn& column : timing_columns) document.main.columns.push_back(column.column);
  std::ranges::move(
      last_columns(report.command == "sweep" || report.policy.contains("max_memory_growth"),
                   devices.size() > 1),
      std::back_inserter(document.main.columns));
  for (const CaseResult& result : report.cases) document.main.entries.push_back(entry_of(result));
  document.totals = status_totals(document.main) + timing_totals(report) + untimed_totals(report) +
                    waived_totals(report) +
                    (devices.empty() ? "" : "; ran on " + join(devices, ", "));
  document.has_waivers = !count_waived(report).empty();
  document.commits = commits_of(report);
  if (report.base) add_changed_cases(document, *report.base);
  add_night_remarks(document, report);
  document.further.push_back(phases_section(report));
  if (report.command == "sweep") document.further.push_back(scaling_section(find_scaling(report)));
  document.further.push_back(metrics_section(group_by_seed(report)));
  if (report.tuning) add_tuning(document, *report.tuning);
  std::erase_if(document.further, [](const Section& section) { return section.entries.empty(); });
  document.background = {{"Environment", report.environment.with({{"time", report.created_at}})},
                         {"Kernels", kernel_facts(report)},
                         {"Policy", report.policy}};
  mark_if_simulated(document, report.environment);
  document.json = [&report] { return to_json(report); };
  return document;
}

}  // namespace kg::view
