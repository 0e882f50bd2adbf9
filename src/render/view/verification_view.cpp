#include "render/view/verification_view.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "render/view/units.hpp"

namespace kg::view {
namespace {

Entry entry_of(const std::string& id, const std::vector<Disagreement>& disagreements) {
  Entry entry{id, disagreements.empty() ? CaseStatus::passed : CaseStatus::failed};
  for (const auto& [field, message] : disagreements)
    entry.notes.push_back({Tone::bad, "disagreement", field, message});
  return entry;
}

std::vector<std::string> remarks_on(const Verification& verification) {
  std::map<std::string, size_t> unchecked;
  for (const VerifiedCase& one : verification.cases) {
    if (!one.unchecked.empty()) ++unchecked[one.unchecked];
  }
  std::vector<std::string> remarks;
  remarks.reserve(unchecked.size());
  for (const auto& [why, count] : unchecked)
    remarks.push_back(
        fmt::format("No tensors were checked in {}: {}.", count_of(count, "case"), why));
  if (!verification.scores_recomputed) {
    remarks.emplace_back(
        "The scores were not recomputed, since another version of the method made them.");
  }
  if (verification.cases.empty()) {
    remarks.emplace_back("The report holds no case.");
  } else if (unchecked.empty() &&
             std::ranges::none_of(verification.cases, &VerifiedCase::tensors)) {
    remarks.emplace_back(
        "Errors and digests were not recomputed: that needs a run with --save DIR.");
  }
  if (verification.status() == RunStatus::passed &&
      verification.report_status != RunStatus::passed) {
    remarks.push_back(fmt::format("The report is right to give its own status as {}.",
                                  name_of(verification.report_status)));
  }
  return remarks;
}

std::string totals_of(const Verification& verification) {
  const std::vector<VerifiedCase>& cases = verification.cases;
  return fmt::format("{} in {}; recomputed {} from saved tensors and {} from timing samples",
                     count_of(verification.disagreement_count(), "disagreement"),
                     count_of(cases.size(), "case"),
                     std::ranges::count_if(cases, &VerifiedCase::tensors),
                     std::ranges::count_if(cases, &VerifiedCase::timing));
}

}  // namespace

Document view_of(const Verification& verification) {
  Document document{"kernelgate verify", verification.status(), totals_of(verification),
                    remarks_on(verification)};
  document.commits = verification.commits;
  document.main.title = "Cases";
  for (const VerifiedCase& one : verification.cases) {
    Entry& entry = document.main.entries.emplace_back(entry_of(one.id, one.disagreements));
    if (entry.notes.empty() && !one.unchecked.empty()) entry.status = CaseStatus::skipped;
  }
  if (!verification.disagreements.empty())
    document.main.entries.push_back(entry_of(verification.report, verification.disagreements));
  document.json = [&verification] { return to_json(verification); };
  return document;
}

}  // namespace kg::view
