#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "report/results/results.hpp"
#include "report/scaling.hpp"

namespace kg {
namespace {

// Peak memory is read from the operating system, and varies by a few pages from run to run.
constexpr double memory_floor_bytes = 1 << 20;

std::string kinds_of(const CaseResult& result, Severity severity) {
  std::set<std::string> kinds;
  for (const Finding& finding : result.findings) {
    if (finding.severity == severity) kinds.emplace(name_of(finding.kind));
  }
  return join(std::vector(kinds.begin(), kinds.end()), ", ");
}

class RowBuilder {
 public:
  RowBuilder(const CaseResult& result, const Report& report) : result_(result), report_(report) {}

  ResultRow build() {
    const std::string failures = kinds_of(result_, Severity::failure);
    add_text("failures", MeasureKind::exact, failures);
    add_text("warnings", MeasureKind::exact, kinds_of(result_, Severity::warning));
    for (const InputRecord& input : result_.inputs) {
      add_digest(input.name + " input sha256", input.sha256);
      inputs_ += std::hash<std::string>{}(input.sha256);
    }
    for (const OutputRecord& output : result_.outputs) add_output(output);
    if (result_.timing) add_timing(*result_.timing);
    if (const auto peak = candidate_peak_bytes(result_)) {
      add("peak memory", {.kind = MeasureKind::memory, .floor = memory_floor_bytes},
          static_cast<double>(*peak));
    }
    return {result_.id, result_.status, failures.empty() ? result_.skip_reason : failures,
            result_.repro, std::move(measures_)};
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
                    .is_shard = report.shard && report.shard->count > 1,
                    .incomplete_reasons = report.incomplete_reasons,
                    .environment = report.environment};
  if (const auto found = report.environment.find("git_revision");
      found != report.environment.end()) {
    results.revision = to_string(found->second);
  }
  for (const auto& [name, value] : report.policy) results.environment["policy." + name] = value;
  for (const auto& [name, kernel] : report.kernels) {
    results.environment["kernels." + name] = kernel.sha256;
  }
  results.rows.reserve(report.cases.size());
  for (const CaseResult& result : report.cases) {
    results.rows.push_back(RowBuilder(result, report).build());
  }
  return results;
}

}  // namespace kg
