#include "compare/diff.hpp"
#include "compare/history.hpp"
#include "compare/results/result_fields.hpp"
#include "report/codec/encoder.hpp"

namespace kg {
namespace codec {

void describe(Encoder& field, const Change& change) {
  field("kind", name_of(change.kind));
  field("regression", change.regression);
  if (const Measure* measure = change.measure()) field("measure", measure->name);
  if (change.before != nullptr) field("old", value_of(*change.before));
  if (change.after != nullptr) field("new", value_of(*change.after));
  if (!change.fact) return;
  field("measure", change.fact->name);
  field("old", change.fact->before);
  field("new", change.fact->after);
}

void describe(Encoder& field, const CaseDiff& diff) {
  field.always("id", diff.row().id);
  if (diff.before != nullptr) field("old_status", diff.before->status);
  if (diff.after != nullptr) field("new_status", diff.after->status);
  field("reason", diff.row().reason);
  field("changes", diff.changes);
}

void describe(Encoder& field, const FactChange& change) {
  field.always("name", change.name);
  field("old", change.before);
  field("new", change.after);
}

void describe(Encoder& field, const Diff& diff) {
  field("schema", std::string_view("kernelgate.diff"));
  field("schema_version", 1);
  field("status", diff.status);
  field("incomplete_reasons", diff.incomplete_reasons);
  field("old", diff.before->file);
  field("new", diff.after->file);
  field("unpaired_timing", diff.options.unpaired_timing);
  field("other_hardware", diff.other_hardware);
  field("worse_and_unproved", unproved_slowdowns(diff).size());
  field("unchanged", diff.unchanged.size());
  field.always("environment", diff.environment);
  field.always("cases", diff.changed);
}

void describe(Encoder& field, const HistoryRun& run) {
  field("file", run.file);
  field("created_at", run.created_at);
  field("revision", run.revision);
  field("runner_change", run.runner_change);
  field("incomplete", run.incomplete);
}

Names names_of(Tag<Sequel> /*tag*/) { return sequel_names(); }

void describe(Encoder& field, const TrendStep& step) {
  field("kind", std::string_view(step.is_drift() ? "drift" : "step"));
  field("run", step.run);
  describe(field, step.where);
  field("before", step.before);
  field("after", step.after);
  field("worse", step.worse);
  field("run_before", step.run_before);
  field("last_run", step.last_run);
  field("commits", step.commits);
  field("sequel", step.sequel);
  if (step.sequel) field("sequel_run", step.sequel_run);
}

void describe(Encoder& field, const Trend& trend) {
  field("measure", trend.name);
  field("kind", trend.rules.kind);
  field("runs", trend.runs);
  field("values", trend.values);
  field.always("steps", trend.steps);
}

void describe(Encoder& field, const StatusChange& change) {
  field("run", change.run);
  field("status", change.status);
  field("reason", change.reason);
  field("commits", change.commits);
}

void describe(Encoder& field, const CaseChange& change) {
  field("run", change.run);
  field("what", change.what);
}

void describe(Encoder& field, const CaseHistory& history) {
  field.always("id", history.id);
  field("statuses", history.statuses);
  field("changes", history.changes);
  field("last_run", history.last_run);
  field.always("trends", history.trends);
}

void describe(Encoder& field, const History& history) {
  field("schema", std::string_view("kernelgate.history"));
  field("schema_version", 1);
  field("ignored", history.ignored);
  field.always("runs", history.runs);
  field.always("cases", history.cases);
}

}  // namespace codec

std::string to_json(const Diff& diff) { return codec::encode_file(diff, 4); }
std::string to_json(const History& history) { return codec::encode_file(history, 6); }

}  // namespace kg
