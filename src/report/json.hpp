// Converts a whole report to and from its file. report_fields.hpp lists the fields.
#pragma once

#include "base/files.hpp"
#include "json/node.hpp"
#include "model/report.hpp"

namespace kg {

constexpr size_t max_report_bytes = size_t{1} << 32;

std::string to_json(const Report& report);
std::string to_json_line(const Report& report);  // with no line feed in it

// Throws Error naming the file and the cause when it is truncated, foreign or of a later version.
Report read_report(const Path& path);

// Whether it claims to be one of our reports.
bool is_report(const Node& root);
Report decode_report(const Node& root);

}  // namespace kg
