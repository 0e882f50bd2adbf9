#include "compare/results/file_layout.hpp"

#include <fmt/format.h>

#include "base/embedded.hpp"
#include "base/text.hpp"
#include "compare/results/result_fields.hpp"
#include "report/codec/decoder.hpp"

namespace kg {
namespace {

bool has_unit(MeasureKind kind) { return kind == MeasureKind::time || kind == MeasureKind::memory; }

std::string problem_with(const MeasureLayout& measure) {
  const MeasureKind kind = measure.rules.kind;
  if (measure.path.empty() && measure.name.empty()) return R"("path" is missing)";
  if (measure.low.empty() != measure.high.empty()) return R"("low" and "high" go together)";
  if (measure.rules.floor < 0 || measure.rules.noise.value_or(0) < 0) {
    return R"("floor" and "noise" cannot be negative)";
  }
  if (!has_unit(kind)) {
    return measure.unit.empty() && measure.unit_path.empty() ? ""
                                                             : "only time and memory have units";
  }
  if (!measure.unit_path.empty() || unit_size(kind, measure.unit)) return "";
  return fmt::format(R"(expected a "unit" such as {} but got "{}")",
                     kind == MeasureKind::time ? "ns, us, ms or s" : "B, kB, MB, KiB or MiB",
                     measure.unit);
}

}  // namespace

namespace codec {

void describe(Decoder& field, MeasureLayout& measure) {
  MeasureRules& rules = measure.rules;
  field("path", measure.path);
  field("name", measure.name);
  field.required("kind", rules.kind);
  if (rules.kind == MeasureKind::rate || rules.kind == MeasureKind::speedup) {
    rules.better = Better::higher;
  }
  field("better", rules.better);
  field("floor", rules.floor);
  field("noise", rules.noise);
  field("advisory", rules.advisory);
  field("listed", rules.listed);
  field("unit", measure.unit);
  field("unit_path", measure.unit_path);
  field("expect", measure.expect);
  field("limit", measure.limit);
  field("low", measure.low);
  field("high", measure.high);
  field("samples", measure.samples);
  field("deviation", measure.deviation);
  field("relative_deviation", measure.relative_deviation);
  field.reject_if(problem_with(measure));
}

void describe(Decoder& field, TableLayout& table) {
  field.required("rows", table.rows);
  field("where", table.where);
  field("unless", table.unless);
  field("like", table.like);
  field("rest", table.rest);
  field("label", table.label);
  field("name", table.name);
  field("keys", table.keys);
  field("params", table.params);
  field("not_params", table.not_params);
  field("failed", table.failed);
  field("skipped", table.skipped);
  field("reason", table.reason);
  field.required("measures", table.measures);
}

void describe(Decoder& field, FileLayout& layout) {
  field.required("name", layout.name);
  field("recognise", layout.recognise);
  field("created_at", layout.created_at);
  field("revision", layout.revision);
  field("environment", layout.environment);
  field("hardware", layout.hardware);
  field.required("tables", layout.tables);
}

}  // namespace codec

FileLayout parse_file_layout(JsonText text) {
  const JsonTree tree(std::move(text));
  return codec::Decoder::decode<FileLayout>(tree.root(), codec::UnknownKeys::refused);
}

const std::vector<FileLayout>& builtin_file_layouts() {
  static const auto layouts = [] {
    std::vector<FileLayout> all;
    for (const auto& [name, text] : embedded_files()) {
      if (!name.ends_with(".json")) continue;
      all.push_back(parse_file_layout(JsonText(std::string(text), std::string(name))));
    }
    return all;
  }();
  return layouts;
}

std::optional<double> unit_size(MeasureKind kind, std::string_view unit) {
  static const std::map<std::string, double> times{{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3},
                                                   {"ms", 1},    {"s", 1e3},   {"min", 6e4}};
  static const std::map<std::string, double> sizes{{"b", 1},       {"kb", 1e3},     {"mb", 1e6},
                                                   {"gb", 1e9},    {"kib", 0x1p10}, {"mib", 0x1p20},
                                                   {"gib", 0x1p30}};
  if (!has_unit(kind)) return 1;
  const auto& units = kind == MeasureKind::time ? times : sizes;
  const auto found = units.find(lowercase(unit));
  if (found == units.end()) return std::nullopt;
  return found->second;
}

}  // namespace kg
