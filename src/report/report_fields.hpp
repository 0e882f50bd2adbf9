#pragma once

#include "model/report.hpp"
#include "report/codec/fields.hpp"
#include "report/metrics.hpp"
#include "report/scaling.hpp"
#include "report/summary.hpp"
#include "report/tuning.hpp"

// The report's JSON form. A new field is one line here and one in reports/report.schema.json.
namespace kg::codec {

constexpr std::string_view report_schema = "kernelgate.report";
constexpr int64_t report_schema_version = 1;

using Names = std::span<const std::string>;

inline Names names_of(Tag<FindingKind>) { return finding_kind_names(); }
inline Names names_of(Tag<CaseStatus>) { return case_status_names(); }
inline Names names_of(Tag<RunStatus>) { return run_status_names(); }
inline Names names_of(Tag<Severity>) {
  static const std::vector<std::string> names{"warning", "failure"};
  return names;
}
inline Names names_of(Tag<MemoryVerdict>) {
  static const std::vector<std::string> names{"less", "same", "more"};
  return names;
}
inline Names names_of(Tag<TimingVerdict>) {
  static const std::vector<std::string> names{"faster", "same", "slower", "inconclusive"};
  return names;
}
inline Names names_of(Tag<BaselineMove>) {
  static const std::vector<std::string> names{"started", "case_changed", "reset",
                                              "faster",  "accepted",     "was_wrong"};
  return names;
}
inline Names names_of(Tag<DType>) {
  static const auto names = [] {
    std::vector<std::string> all(all_dtypes.size());
    for (size_t i = 0; i < all.size(); ++i) all[i] = all_dtypes[i].name;
    return all;
  }();
  return names;
}

void describe(auto& field, ErrorMap& map) {
  field("rows", map.rows);
  field("columns", map.columns);
  field("cells", map.cells);
}

void describe(auto& field, Finding& finding) {
  field.required("kind", finding.kind);
  field.always("kernel", finding.kernel);
  field("severity", finding.severity);
  field.always("message", finding.message);
  field("output", finding.output);
  field("stage", finding.stage);
  field("case_file", finding.case_file);
  field("map", finding.map);
}

void describe(auto& field, Layout& layout) {
  field.always("shape", layout.shape);
  field.always("strides", layout.strides);
  field("dtype", layout.dtype);
}

void describe(auto& field, InputRecord& input) {
  describe(field, input.layout);
  field("offset", input.offset);
  field("sha256", input.sha256);
}

void describe(auto& field, Comparison& comparison) {
  field("allclose", comparison.allclose);
  field("rtol", comparison.rtol);
  field("atol", comparison.atol);
  field("relative_l2", comparison.relative_l2);
  field("max_abs", comparison.max_abs);
  field("finite", comparison.finite);
  field("passed", comparison.passed);
  field("tight_score", comparison.tight_score);
  field("loose_score", comparison.loose_score);
  field("max_ulp", comparison.max_ulp);
}

void describe(auto& field, OutputMetrics& metrics) {
  field("bitwise_equal", metrics.bitwise_equal);
  field("decided_by", metrics.decided_by);
  field("relative_l2_limit", metrics.relative_l2_limit);
  field("rows_total", metrics.rows_total);
  field("rows_checked", metrics.rows_checked);
  field("rows_sampled", metrics.rows_sampled);
  field("candidate_vs_original", metrics.candidate_vs_original);
  field("candidate_vs_fp64_sample", metrics.candidate_vs_fp64_sample);
  field("original_vs_fp64_sample", metrics.original_vs_fp64_sample);
}

void describe(auto& field, OutputRecord& output) {
  describe(field, output.layout);
  field.group("sha256", [&](auto& side) {
    side("candidate", output.candidate_sha256);
    side("original", output.original_sha256);
  });
  describe(field, output.metrics);
}

void describe(auto& field, OracleRecord& oracle) {
  field("kind", oracle.kind);
  field("source", oracle.source);
  field("fallback", oracle.fallback);
  field("sampled", oracle.sampled);
  field("probes_dropped", oracle.probes_dropped);
}

void describe(auto& field, SideRecord& side) {
  field("kernel", side.kernel);
  field("params", side.params);
  field("compile_ms", side.compile_ms);
  field("prepare_ms", side.prepare_ms);
  field("first_call_ms", side.first_call_ms);
  field("peak_bytes", side.peak_bytes);
  field("peak_is_warm", side.peak_is_warm);
  field("inherited_bytes", side.inherited_bytes);
  field.computed("metrics", metric_values(side));
  field("notes", EmbeddedByName{side.notes});
  field("unread_params", side.unread_params);
  field("refusal", side.refusal);
}

void describe(auto& field, SideTiming& side) {
  field("median_ms", side.median_ms);
  field("q1_ms", side.q1_ms);
  field("q3_ms", side.q3_ms);
  field("peak_bytes", side.peak_bytes);
  field("compile_ms", side.compile_ms);
  field("prepare_ms", side.prepare_ms);
  field("first_call_ms", side.first_call_ms);
  field("gflops", side.gflops);
  field("gbytes_per_second", side.gbytes_per_second);
}

void describe(auto& field, TimingSample& sample) {
  std::vector<std::string> order{"candidate"};
  if (sample.original_ms) {
    order.emplace(sample.original_first ? order.begin() : order.end(), "original");
  }
  field.derived("order", order, [&](const std::vector<std::string>& read) {
    sample.original_first = !read.empty() && read.front() == "original";
  });
  field("original_ms", sample.original_ms);
  field("candidate_ms", sample.candidate_ms);
  field("placement", sample.placement);
}

void describe(auto& field, TimingRound& round) {
  field("speedup", round.speedup);
  field("speedup_interval", round.speedup_interval);
  field.always("samples", round.samples);
}

void describe(auto& field, PhaseSide& side) {
  field("median_ms", side.median_ms);
  field("q1_ms", side.q1_ms);
  field("q3_ms", side.q3_ms);
  field("tokens_per_second", side.tokens_per_second);
}

void describe(auto& field, PhaseTiming& phase) {
  field("tokens", phase.tokens);
  field("verdict", phase.verdict);
  field("max_slowdown", phase.max_slowdown);
  field("candidate", phase.candidate);
  field("original", phase.original);
  describe(field, phase.round);
  field("earlier_rounds", phase.earlier_rounds);
}

void describe(auto& field, Timing& timing) {
  field("verdict", timing.verdict);
  field("reason", timing.reason);
  field("budget_needed_s", timing.budget_needed_s);
  field("inner", timing.inner);
  field("alpha", timing.alpha);
  field("max_slowdown", timing.max_slowdown);
  field("clock", timing.clock);
  field("cache", timing.cache);
  field("values", timing.values);
  field("discarded_samples", timing.discarded_samples);
  field("candidate", timing.candidate);
  field("original", timing.original);
  describe(field, timing.round);
  field("earlier_rounds", timing.earlier_rounds);
  field("phases", by_name(timing.phases));
  field("passes_not_timed", timing.passes_not_timed);
}

void describe(auto& field, Divergence& divergence) {
  field("step", divergence.step);
  field("stage", divergence.stage);
  field("position", divergence.position);
  field("layer", divergence.layer);
  field("output", divergence.output);
}

void describe(auto& field, SequenceRecord& sequence) {
  field("steps", sequence.steps);
  field("steps_checked", sequence.steps_checked);
  field("divergence", sequence.divergence);
  field("tokens", sequence.tokens);
  field("near_ties", sequence.near_ties);
  field("prompt_sha256", sequence.prompt_sha256);
  field("checkpoint_sha256", sequence.checkpoint_sha256);
}

void describe(auto& field, SavedRecord& saved) {
  field("folder", saved.folder);
  field.required("file", saved.file);
  field.required("sha256", saved.sha256);
}

void describe(auto& field, CommitRange& range) {
  field("last_good", range.last_good);
  field("first_bad", range.first_bad);
}

void describe(auto& field, Baseline& baseline) {
  field("revision", baseline.revision);
  field("next", baseline.next);
  field("moved", baseline.moved);
  field("problem_sha256", baseline.problem_sha256);
  field("values", baseline.values);
  field("cost", baseline.cost);
  field("file", baseline.file);
  field("overrides", baseline.overrides);
  field("candidate", baseline.candidate);
}

void describe(auto& field, CaseResult& result) {
  field.required("id", result.id);
  field("name", result.name);
  field("file", result.file);
  field("matrix_point", result.matrix_point);
  field.always("op", result.op);
  field.always("params", result.params);
  field("seed", result.seed);
  field("device", result.device);
  field.required("status", result.status);
  field("skip_reason", result.skip_reason);
  field.always("findings", result.findings);
  field.always("inputs", by_name(result.inputs));
  field.always("outputs", by_name(result.outputs));
  field("oracle", result.oracle);
  field("probes", result.probes);
  field("waived", result.waived);
  field("neighbours_explored", result.neighbours_explored);
  field.group("sides", [&](auto& side) {
    side("candidate", result.candidate);
    side("original", result.original);
  });
  field("sequence", result.sequence);
  field("unchanged", result.unchanged);
  field("timing", result.timing);
  field("accepted", result.accepted);
  field("baseline", result.baseline);
  field("memory_verdict", result.memory_verdict);
  field("wall_ms", result.wall_ms);
  field("kernel_ms", result.kernel_ms);
  field("definition", Embedded{result.definition});
  field("case_sha256", result.case_sha256);
  field("problem_sha256", result.problem_sha256);
  field("figures_sha256", result.figures_sha256);
  field("saved", result.saved);
  field.always("repro", result.repro);
  field("bisect", result.bisect);
}

// A report that a script wrote may name a kernel and say no more.
inline KernelRecord from_shorthand(Tag<KernelRecord>, const std::string& spec) {
  return {.spec = spec};
}

void describe(auto& field, KernelRecord& kernel) {
  field("spec", kernel.spec);
  field("language", kernel.language);
  field("sha256", kernel.sha256);
  field("compiler", kernel.compiler);
  field("flags", kernel.flags);
  field("revision", kernel.revision);
  field("sources", kernel.sources);
  field("loaded", kernel.loaded);
  field("env", kernel.env);
}

void describe(auto& field, Shard& shard) {
  field.required("index", shard.index);
  field.required("count", shard.count);
  field("suite_sha256", shard.suite_sha256);
  field("suite_size", shard.suite_size);
}

void describe(auto& field, BaseRecord& base) {
  field("revision", base.revision);
  field.always("new_cases", base.new_cases);
  field.always("removed_cases", base.removed_cases);
  field.always("notes", base.notes);
}

void describe(auto& field, Night& night) {
  field.required("number", night.number);
  field("revision", night.revision);
  field("notes", night.notes);
}

void describe(auto& field, PassCounts& counts) {
  field("candidate_vs_original", counts.candidate_vs_original);
  field("candidate_vs_fp64_sample", counts.candidate_vs_fp64_sample);
  field("original_vs_fp64_sample", counts.original_vs_fp64_sample);
}

void describe(auto& field, SideScaling& side) {
  field("time_exponent", side.time_exponent);
  field("memory_exponent", side.memory_exponent);
  field("unavailable_from", side.unavailable_from);
}

void describe(auto& field, Crossover& crossover) {
  field("between", crossover.between);
  field("estimate", crossover.estimate);
  field("faster_above", crossover.faster_above);
}

void describe(auto& field, Scaling& scaling) {
  field("name", scaling.name);
  field("axis", scaling.axis);
  field.always("fixed", scaling.fixed);
  field("sizes", scaling.sizes);
  field("candidate", scaling.candidate);
  field("original", scaling.original);
  field.always("crossovers", scaling.crossovers);
}

void describe(auto& field, TunedSetting& setting) {
  field.required("params", setting.params);
  field("score", setting.score);
  field("rejected", setting.rejected);
  field.always("cases", setting.cases);
}

void describe(auto& field, Tuning& tuning) {
  field.always("criterion", tuning.criterion);
  field("rule", tuning.rule);
  field.computed("tie_break", tie_break_rule);
  field("choice", tuning.choice);
  field("confirmed", tuning.confirmed);
  field.always("held_out", tuning.held_out);
  field.always("settings", tuning.settings);
}

void describe(auto& field, MetricSummary& summary) {
  field("mean", summary.mean);
  field("deviation", summary.deviation);
  field("values", summary.values);
}

void describe(auto& field, SeedGroup& group) {
  field("id", group.id);
  field("cases", group.cases);
  field("candidate", group.candidate);
  field("original", group.original);
}

void describe(auto& field, Report& report) {
  field.computed("schema", report_schema);
  field.computed("schema_version", report_schema_version);
  field("method_version", report.method_version);
  field.always("created_at", report.created_at);
  field("command", report.command);
  field("status", report.status);
  field("incomplete_reasons", report.incomplete_reasons);
  field("shard", report.shard);
  field("base", report.base);
  field("night", report.night);
  field.always("environment", report.environment);
  field.always("kernels", report.kernels);
  field.always("policy", report.policy);
  field("case_files", report.case_files);
  field("tensor_files", report.tensor_files);
  field.computed("pass_counts", count_passes(report));
  field.computed("waived", count_waived(report));
  field.always("manifest_sha256", report.manifest_sha256);
  if (report.command == "sweep") field.computed("scaling", find_scaling(report));
  field.computed("across_seeds", metrics_across_seeds(report));
  field("tuning", report.tuning);
  field.required("cases", report.cases);
}

}  // namespace kg::codec
