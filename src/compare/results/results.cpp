#include "compare/results/result_fields.hpp"
#include "report/codec/encoder.hpp"

namespace kg {
namespace codec {

void describe(Encoder& field, const Measure& measure) {
  field("kind", measure.rules.kind);
  field("value", value_of(measure));
  field("spread", measure.spread);
}

void describe(Encoder& field, ResultRow& row) {
  field.always("id", row.id);
  field("status", row.status);
  field("reason", row.reason);
  field.always("measures", by_name(row.measures));
}

void describe(Encoder& field, const ResultSet& results) {
  field("schema", std::string_view("kernelgate.results"));
  field("schema_version", 1);
  field("tool", results.tool);
  field("created_at", results.created_at);
  field("revision", results.revision);
  field.always("environment", results.environment);
  field("rows_left_out", results.rows_left_out);
  field.always("rows", results.rows);
}

}  // namespace codec

std::span<const std::string> measure_kind_names() {
  static const std::vector<std::string> names{"verdict", "digest",  "exact",  "error", "time",
                                              "rate",    "speedup", "memory", "score", "metric"};
  return names;
}

Value value_of(const Measure& measure) {
  if (is_text(measure.rules.kind)) return measure.text;
  if (measure.rules.kind == MeasureKind::verdict) return measure.value != 0;
  return measure.value;
}

const KernelRecord& kernel_in(const ResultSet& results, const std::string& key) {
  static const KernelRecord none;
  const auto found = results.kernels.find(key);
  return found != results.kernels.end() ? found->second : none;
}

std::string to_json(const ResultSet& results) { return codec::encode_file(results, 4); }

}  // namespace kg
