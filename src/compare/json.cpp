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
}

void describe(Encoder& field, const CaseDiff& diff) {
  field.always("id", diff.row().id);
  if (diff.before != nullptr) field("old_status", diff.before->status);
  if (diff.after != nullptr) field("new_status", diff.after->status);
  field("reason", diff.row().reason);
  field("changes", diff.changes);
}

void describe(Encoder& field, const EnvironmentChange& change) {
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
  field("unchanged", diff.unchanged.size());
  field.always("environment", diff.environment);
  field.always("cases", diff.changed);
}

void describe(Encoder& field, const HistoryRun& run) {
  field("file", run.file);
  field("created_at", run.created_at);
  field("revision", run.revision);
}

void describe(Encoder& field, const TrendStep& step) {
  field("run", step.run);
  describe(field, step.where);
  field("before", step.before);
  field("after", step.after);
  field("worse", step.worse);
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
}

void describe(Encoder& field, const CaseHistory& history) {
  field.always("id", history.id);
  field("statuses", history.statuses);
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
