// Describes the report's JSON form. A new field is one line here or in case_fields.hpp, and one in
// reports/report.schema.json.
#pragma once

#include "report/case_fields.hpp"
#include "report/scaling.hpp"
#include "report/tuning.hpp"

namespace kg::codec {

constexpr std::string_view report_schema = "kernelgate.report";
constexpr int64_t report_schema_version = 1;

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
