#include "report/json.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "report/codec/decoder.hpp"
#include "report/codec/encoder.hpp"
#include "report/env_values.hpp"
#include "report/report_fields.hpp"

namespace kg {
namespace {

// A timing sample or a comparison then takes one line.
constexpr size_t indented_depth = 5;

void check_version(const Node& root) {
  const auto version = root.find_set("schema_version");
  if (!version || version.integer() <= codec::report_schema_version) return;
  version.fail(fmt::format("version {} is newer than this kernelgate reads ({}); upgrade it",
                           version.integer(), codec::report_schema_version));
}

void check_ids_differ(const Report& report, const Node& root) {
  std::unordered_set<std::string_view> seen;
  for (const CaseResult& result : report.cases) {
    if (!seen.insert(result.id).second) {
      root.fail(fmt::format("two cases have the id \"{}\"", result.id));
    }
  }
}

}  // namespace

std::string to_json(const Report& report) { return codec::encode_file(report, indented_depth); }

std::string to_json_line(const Report& report) { return codec::encode_line(report); }

bool is_report(const Node& root) {
  const auto schema = root.find_set("schema");
  return schema && to_string(schema.scalar()) == codec::report_schema;
}

Report decode_report(const Node& root) {
  if (!is_report(root)) {
    root.fail(
        fmt::format(R"(not a kernelgate report: it lacks "schema": "{}")", codec::report_schema));
  }
  check_version(root);
  auto report = codec::Decoder::decode<Report>(root);
  check_ids_differ(report, root);
  for (CaseResult& result : report.cases) migrate_env_values(result);
  return report;
}

Report read_report(const Path& path) {
  return decode_report(JsonTree(JsonText::read(path, max_report_bytes)).root());
}

}  // namespace kg
