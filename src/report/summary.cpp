#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/sha256.hpp"

namespace kg {
namespace {

bool passes(const CaseResult& result, std::optional<Comparison> OutputMetrics::*which) {
  const auto passed = [&](const OutputRecord& output) {
    const std::optional<Comparison>& comparison = output.metrics.*which;
    return comparison && comparison->passed;
  };
  return !result.outputs.empty() && std::ranges::all_of(result.outputs, passed);
}

// Sorted, so that a tool that reorders the report's keys does not change it.
std::string manifest_entry(const CaseResult& result) {
  std::vector<std::string> lines;
  lines.reserve(result.inputs.size() + result.outputs.size());
  for (const InputRecord& input : result.inputs) {
    lines.push_back(fmt::format("input {} {}\n", input.name, input.sha256));
  }
  for (const OutputRecord& output : result.outputs) {
    lines.push_back(fmt::format("output {} {} {}\n", output.name, output.candidate_sha256,
                                output.original_sha256));
  }
  std::ranges::sort(lines);
  std::string entry = fmt::format("case {}\n", result.id);
  for (const std::string& line : lines) entry += line;
  return entry;
}

}  // namespace

PassCounts count_passes(const Report& report) {
  PassCounts counts;
  for (const CaseResult& result : report.cases) {
    counts.candidate_vs_original += passes(result, &OutputMetrics::candidate_vs_original);
    counts.candidate_vs_fp64_sample += passes(result, &OutputMetrics::candidate_vs_fp64_sample);
    counts.original_vs_fp64_sample += passes(result, &OutputMetrics::original_vs_fp64_sample);
  }
  return counts;
}

std::map<std::string, int64_t> count_waived(const Report& report) {
  std::map<std::string, int64_t> counts;
  for (const CaseResult& result : report.cases) {
    if (result.status != CaseStatus::passed) continue;
    for (const std::string& reason : result.waived) ++counts[reason];
  }
  return counts;
}

std::string manifest_digest(const Report& report) {
  std::map<std::string_view, const CaseResult*> by_id;
  for (const CaseResult& result : report.cases) by_id[result.id] = &result;
  Sha256 digest;
  for (const auto& [id, result] : by_id) {
    const std::string entry = manifest_entry(*result);
    digest.add(entry.data(), entry.size());
  }
  return digest.hex();
}

void conclude(Report& report) {
  report.status = status_of(report);
  report.manifest_sha256 = manifest_digest(report);
}

std::span<const std::string> case_status_names() {
  static const std::vector<std::string> names{"passed", "failed", "skipped"};
  return names;
}

std::span<const std::string> run_status_names() {
  static const std::vector<std::string> names{"passed", "failed", "incomplete"};
  return names;
}

const std::string& name_of(CaseStatus status) {
  return case_status_names()[static_cast<size_t>(status)];
}

const std::string& name_of(RunStatus status) {
  return run_status_names()[static_cast<size_t>(status)];
}

}  // namespace kg
