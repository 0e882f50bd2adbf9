#include "report/nights.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "report/json.hpp"

namespace kg {

EarlierNights read_nights(const Path& folder, std::span<const std::string> lineage) {
  if (folder.empty()) throw Error("--history: expected a folder but got nothing");
  std::error_code shows_below;
  std::filesystem::create_directories(folder, shows_below);
  if (::access((folder / ".").c_str(), W_OK) != 0) throw system_error(folder.string());
  EarlierNights nights;
  for (const Path& file : files_below(folder, {".json"})) {
    try {
      const JsonTree tree(JsonText::read(file, max_report_bytes));
      if (!is_report(tree.root()) || !tree.root().find_set("night")) continue;
      const Report report = decode_report(tree.root());
      const Night& night = report.night.value();
      nights.last_number = std::max(nights.last_number, night.number);
      const EarlierNights::Rank rank{lineage.end() - std::ranges::find(lineage, night.revision),
                                     night.number};
      for (const CaseResult& result : report.cases) {
        if (!result.baseline) continue;
        auto& known =
            nights.baselines[{result.baseline->file, result.baseline->overrides, result.id}];
        if (rank >= known.first) known = {rank, *result.baseline};
      }
    } catch (const Error& error) {
      nights.unreadable.emplace_back(error.what());
    }
  }
  return nights;
}

std::string night_file_name(const Report& report) {
  const auto plain = [](std::string text) {
    std::erase_if(text, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    return text;
  };
  const Night& night = report.night.value();
  const std::string shard =
      report.shard ? fmt::format("-shard{}of{}", report.shard->index, report.shard->count) : "";
  return fmt::format("{}-{:04}-{}{}.json", plain(report.created_at), night.number,
                     plain(short_hash(night.revision)), shard);
}

void add_night(const Path& folder, const Report& report) {
  write_file_atomically(folder / night_file_name(report), to_json(report));
}

bool shows_wrong_kernel(const Finding& finding) {
  const FindingKind kind = finding.kind;
  return finding.severity == Severity::failure && !is_cost(kind) &&
         kind != FindingKind::inconclusive && kind != FindingKind::skipped;
}

bool is_wrong(const CaseResult& result) {
  return std::ranges::any_of(result.findings, shows_wrong_kernel);
}

const CommitRange* blamed_range(const CaseResult& result) {
  if (!result.baseline || result.status != CaseStatus::failed) return nullptr;
  const CommitRange& range = is_wrong(result) ? result.baseline->values : result.baseline->cost;
  return range.first_bad.empty() ? nullptr : &range;
}

}  // namespace kg
