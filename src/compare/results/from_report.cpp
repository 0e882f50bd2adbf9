#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "compare/results/results.hpp"
#include "judge/memory.hpp"
#include "report/scaling.hpp"

namespace kg {
namespace {

std::string kinds_of(const CaseResult& result, Severity severity) {
  std::set<std::string> kinds;
  for (const Finding& finding : result.findings) {
    if (finding.severity == severity) kinds.emplace(name_of(finding.kind));
  }
  return join(std::vector(kinds.begin(), kinds.end()), ", ");
}

// In percent. A count is exact, while a loss moves a little with any change of rounding.
MeasureRules rules_of(const Metric& metric, bool advisory) {
  constexpr double least_telling_change = 1;
  MeasureRules rules{.kind = metric.better ? MeasureKind::score : MeasureKind::metric,
                     .better = metric.better.value_or(Better::lower),
                     .advisory = advisory};
  if (metric.is_count || !metric.better) rules.noise = metric.is_count ? 0 : least_telling_change;
  return rules;
}

// Each mean comes with its standard error, so that a change must stand out from the seeds' own.
ResultRow row_across_seeds(const SeedGroup& group) {
  ResultRow row{group.id + " across seeds"};
  const auto add = [&](const std::string& side, const MetricSummaries& summaries) {
    for (const auto& [name, summary] : summaries) {
      const double error = summary.deviation.value_or(0) / std::sqrt(summary.values.size());
      row.measures.push_back({.name = fmt::format("{} {} mean", side, name),
                              .rules = rules_of({.better = summary.better}, side == "original"),
                              .value = summary.mean,
                              .spread = Interval{summary.mean - error, summary.mean + error}});
    }
  };
  add("candidate", group.candidate);
  add("original", group.original);
  return row;
}

void add_definition(const CaseResult& result, ResultRow& row) {
  row.work = result.params;
  for (const InputRecord& input : result.inputs) {
    const Layout& layout = input.layout;
    row.work["tensor " + input.name] =
        fmt::format("{} [{}] strides [{}]", name_of(layout.dtype), fmt::join(layout.shape, ","),
                    fmt::join(layout.strides, ","));
  }
  const auto add_side = [&](const std::string& name, const SideRecord& side) {
    for (const auto& [key, value] : side.params)
      row.settings[fmt::format("{} {}", name, key)] = value;
    return side.kernel;
  };
  row.candidate = add_side("candidate", result.candidate);
  if (result.original) row.original = add_side("original", *result.original);
  row.is_unchanged = result.unchanged == true;
  if (const std::optional<Baseline>& baseline = result.baseline) {
    row.is_accepted =
        baseline->moved == BaselineMove::accepted || (baseline->moved && !result.accepted.empty());
    row.is_unmended = result.status == CaseStatus::passed && !baseline->cost.first_bad.empty();
  }
}

Params hardware_of(const Params& environment) {
  Params hardware;
  for (const char* name : {"cpu", "architecture", "cores", "gpu", "policy.threads"}) {
    if (environment.contains(name)) hardware[name] = environment.at(name);
  }
  return hardware;
}

class RowBuilder {
 public:
  RowBuilder(const CaseResult& result, const Report& report) : result_(result), report_(report) {}

  ResultRow build(bool is_one_of_several_seeds) {
    const std::string failures = kinds_of(result_, Severity::failure);
    add_text("failures", MeasureKind::exact, failures);
    add_text("warnings", MeasureKind::exact, kinds_of(result_, Severity::warning));
    for (const InputRecord& input : result_.inputs) {
      add_digest(input.name + " input sha256", input.sha256);
      inputs_ += std::hash<std::string>{}(input.sha256);
    }
    for (const OutputRecord& output : result_.outputs) add_output(output);
    if (result_.timing) add_timing(*result_.timing);
    if (const auto peak = candidate_peak_bytes(result_)) add_peak(static_cast<double>(*peak));
    add_notes("candidate", result_.candidate, is_one_of_several_seeds);
    if (result_.original) add_notes("original", *result_.original, true);
    ResultRow row{result_.id, result_.status, failures.empty() ? result_.skip_reason : failures,
                  result_.repro, std::move(measures_)};
    add_definition(result_, row);
    return row;
  }

 private:
  Measure& add(std::string name, const MeasureRules& rules, double value) {
    return measures_.emplace_back(Measure{std::move(name), rules, value});
  }
  void add_text(std::string name, MeasureKind kind, const std::string& text) {
    add(std::move(name), {.kind = kind}, 0).text = text;
  }
  void add_digest(std::string name, const std::string& digest) {
    if (!digest.empty()) add_text(std::move(name), MeasureKind::digest, digest);
  }
  void add_verdict(std::string name, bool holds, bool advisory) {
    add(std::move(name), {.kind = MeasureKind::verdict, .advisory = advisory}, holds ? 1 : 0);
  }

  // An error below one rounding of the output's dtype is as good as none.
  void add_comparison(const OutputRecord& output, const std::string& which,
                      const std::optional<Comparison>& comparison, bool decides) {
    if (!comparison) return;
    const std::string prefix = output.name + " " + which;
    add_verdict(prefix + " passed", comparison->passed, !decides);
    add_verdict(prefix + " finite", comparison->finite, !decides);
    add_verdict(prefix + " allclose", comparison->allclose, true);
    // The distance from the original grows with any honest rewrite, so it never gates.
    const bool against_truth = decides && output.metrics.candidate_vs_fp64_sample;
    const MeasureRules rules{.kind = MeasureKind::error,
                             .floor = roundoff(output.layout.dtype),
                             .advisory = !against_truth};
    add(prefix + " relative L2", rules, comparison->relative_l2).basis = std::to_string(inputs_);
    add(prefix + " max abs", {.kind = MeasureKind::error, .advisory = true}, comparison->max_abs);
  }

  void add_output(const OutputRecord& output) {
    const OutputMetrics& metrics = output.metrics;
    add_digest(output.name + " sha256", output.candidate_sha256);
    add_digest(output.name + " original sha256", output.original_sha256);
    add_comparison(output, "vs fp64", metrics.candidate_vs_fp64_sample, true);
    add_comparison(output, "vs original", metrics.candidate_vs_original,
                   !metrics.candidate_vs_fp64_sample);
    add_comparison(output, "original vs fp64", metrics.original_vs_fp64_sample, false);
  }

  void add_peak(double bytes) {
    Measure& peak =
        add("peak memory", {.kind = MeasureKind::memory, .floor = memory_noise_bytes}, bytes);
    peak.basis = result_.candidate.peak_is_warm == true ? "warm" : "";
    // Alone in a worker, it might also have needed what earlier cases had left there.
    if (const auto inherited = result_.candidate.inherited_bytes)
      peak.spread = Interval{bytes, bytes + static_cast<double>(*inherited)};
  }

  void add_notes(const std::string& name, const SideRecord& side, bool advisory) {
    const NotedValues noted = noted_values(side);
    for (const auto& [key, metric] : noted.metrics) {
      add(fmt::format("{} note {}", name, key), rules_of(metric, advisory), metric.value).basis =
          std::to_string(inputs_);
    }
    for (const auto& [key, text] : noted.others)
      add_text(fmt::format("{} note {}", name, key), MeasureKind::exact, text);
  }

  void add_time(std::string name, const SideTiming& side, bool advisory) {
    add(std::move(name), {.kind = MeasureKind::time, .advisory = advisory}, side.median_ms).spread =
        Interval{side.q1_ms, side.q3_ms};
  }

  // With --base the original moves from run to run, and last night's gain is tonight's baseline.
  std::string original_revision() const {
    if (!result_.original) return "";
    const auto kernel = report_.kernels.find(result_.original->kernel);
    return kernel == report_.kernels.end() ? "" : kernel->second.revision;
  }

  void add_timing(const Timing& timing) {
    if (timing.verdict) add_verdict("not slower", timing.verdict != TimingVerdict::slower, false);
    if (timing.round.speedup) {
      Measure& speedup = add("speed-up", {.kind = MeasureKind::speedup, .better = Better::higher},
                             *timing.round.speedup);
      speedup.spread = timing.round.speedup_interval;
      speedup.basis = original_revision();
    }
    add_time("candidate time", timing.candidate, false);
    if (timing.original) add_time("original time", *timing.original, true);
    for (const PhaseTiming& phase : timing.phases) {
      if (phase.name != "total") add_phase(phase);
    }
  }

  void add_phase(const PhaseTiming& phase) {
    if (phase.round.speedup) {
      Measure& speedup =
          add(phase.name + " speed-up", {.kind = MeasureKind::speedup, .better = Better::higher},
              *phase.round.speedup);
      speedup.spread = phase.round.speedup_interval;
      speedup.basis = original_revision();
    }
    const PhaseSide& side = phase.candidate;
    add_time(phase.name + " candidate time", {side.median_ms, side.q1_ms, side.q3_ms}, false);
  }

  const CaseResult& result_;
  const Report& report_;
  size_t inputs_ = 0;  // stands for the input digests, in any order
  std::vector<Measure> measures_;
};

}  // namespace

ResultSet results_of(const Report& report) {
  ResultSet results{.tool = "kernelgate",
                    .created_at = report.created_at,
                    .shard = report.shard && report.shard->count > 1 ? report.shard : std::nullopt,
                    .incomplete_reasons = report.incomplete_reasons,
                    .environment = report.environment,
                    .kernels = report.kernels};
  if (const auto found = report.environment.find("git_revision");
      found != report.environment.end()) {
    results.revision = to_string(found->second);
  }
  if (report.method_version) results.environment["method_version"] = *report.method_version;
  for (const auto& [name, value] : report.policy) results.environment["policy." + name] = value;
  results.hardware = hardware_of(results.environment);
  if (report.night) results.night = report.night->number;
  for (const auto& [name, digest] : report.case_files)
    results.environment["case_files." + name] = digest;
  for (const auto& [name, kernel] : report.kernels) {
    results.environment["kernels." + name] = kernel.sha256;
  }
  if (report.tuning && report.tuning->choice)
    results.environment["tuning.choice"] = to_string(*report.tuning->choice);
  const std::vector<SeedGroup> groups = metrics_across_seeds(report);
  std::set<std::string_view> seeded;
  for (const SeedGroup& group : groups) seeded.insert(group.cases.begin(), group.cases.end());
  results.rows.reserve(report.cases.size() + groups.size());
  for (const CaseResult& result : report.cases) {
    results.rows.push_back(RowBuilder(result, report).build(seeded.contains(result.id)));
  }
  for (const SeedGroup& group : groups) results.rows.push_back(row_across_seeds(group));
  return results;
}

}  // namespace kg
