#include "check/sanitizer_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace kg {
namespace {

constexpr std::string_view lead = "========= ";
constexpr size_t most_lines = 8;

// A headline, and the indented lines below it.
using Record = std::vector<std::string>;

std::vector<Record> records_in(std::string_view log) {
  std::vector<Record> records;
  for (const std::string& line : split(log, '\n')) {
    if (!line.starts_with(lead) || trim(line.substr(lead.size())).empty()) continue;
    if (line[lead.size()] != ' ' || records.empty()) records.emplace_back();
    if (records.back().size() < most_lines)
      records.back().emplace_back(trim(std::string_view(line).substr(lead.size())));
  }
  return records;
}

bool mentions(const Record& record, std::string_view words) {
  return std::ranges::any_of(
      record, [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

// Nothing for a record that is not about device code.
std::optional<Observation> fault_in(const Record& record) {
  if (mentions(record, "Race reported")) {
    const bool is_doubtful = lowercase(record.front()).starts_with("warning");
    return Observation{.kind = FindingKind::data_race,
                       .circumstance = is_doubtful ? Circumstance::doubtful : Circumstance::none};
  }
  if (record.size() < 2 || !record[1].starts_with("at ")) return std::nullopt;
  const bool strays = record.front().starts_with("Invalid __") && !mentions(record, "misaligned");
  return Observation{strays ? FindingKind::out_of_bounds : FindingKind::crash};
}

}  // namespace

Observations read_sanitizer_log(std::string_view tool, std::string_view log) {
  Observations seen;
  std::string gap = "it left no summary";
  std::string trouble;
  for (const Record& record : records_in(log)) {
    const std::string& headline = record.front();
    if (std::optional<Observation> fault = fault_in(record)) {
      fault->message = fmt::format("{} reports: {}", tool, join(record, "\n"));
      if (std::ranges::none_of(seen, [&](const Observation& earlier) {
            return earlier.kind == fault->kind && earlier.circumstance == fault->circumstance;
          }))
        seen.push_back(std::move(*fault));
    } else if (headline.starts_with("ERROR SUMMARY") || headline.starts_with("RACECHECK SUMMARY")) {
      const bool is_clean = mentions(record, " 0 errors") || mentions(record, "(0 errors");
      gap = is_clean ? "" : headline;
    } else if (trouble.empty() &&
               (headline.starts_with("Error") || headline.starts_with("Warning") ||
                headline.starts_with("Internal"))) {
      trouble = headline;
    }
  }
  const bool has_error =
      std::ranges::count(seen, Circumstance::none, &Observation::circumstance) > 0;
  if (!has_error && !(trouble + gap).empty()) {
    seen.push_back({FindingKind::skipped, fmt::format("{} could not check the candidate: {}", tool,
                                                      trouble.empty() ? gap : trouble)});
  }
  return seen;
}

}  // namespace kg
