// Describes the JSON form of one case of a report; see report_fields.hpp.
#pragma once

#include "model/report.hpp"
#include "report/codec/fields.hpp"
#include "report/metrics.hpp"
#include "report/summary.hpp"

namespace kg::codec {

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
  field("down", map.down);
  field("across", map.across);
  field("limit", map.limit);
  field("shades", map.shades);
  field("candidate_errors", map.candidate_errors);
  field("original_errors", map.original_errors);
}

void describe(auto& field, Finding& finding) {
  field.required("kind", finding.kind);
  field.always("kernel", finding.kernel);
  field("severity", finding.severity);
  field.always("message", finding.message);
  field("output", finding.output);
  field("stage", finding.stage);
  field("probe", finding.probe);
  field("neighbour", finding.neighbour);
  field("case_file", finding.case_file);
  field("saved", finding.saved);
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
  field("ran_on", side.ran_on);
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
  field("clock_reason", timing.clock_reason);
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

}  // namespace kg::codec
