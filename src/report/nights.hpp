// Reads and writes the folder of `sweep --history`. It holds nothing but reports, and each case's
// baseline is in the latest that has the case. So a night that fails, or runs only some cases,
// takes nothing away.
#pragma once

#include "base/files.hpp"
#include "model/report.hpp"

namespace kg {

struct BaselineKey {
  std::string file;
  std::string overrides;
  std::string id;

  auto operator<=>(const BaselineKey&) const = default;
};

struct EarlierNights {
  // Nights at later commits of this branch rank higher, and then later nights.
  using Rank = std::pair<ptrdiff_t, int64_t>;

  int64_t last_number = 0;
  std::map<BaselineKey, std::pair<Rank, Baseline>> baselines;
  std::vector<std::string> unreadable;  // the errors
};

// `lineage` is the branch's commits, newest first, as far as they are known. It makes the folder if
// that is missing, and throws Error if it cannot be written.
EarlierNights read_nights(const Path& folder, std::span<const std::string> lineage);

// These two take a report that has a `night`.
std::string night_file_name(const Report& report);
void add_night(const Path& folder, const Report& report);

// Whether it is a failure, and of more than time, memory or a missing verdict.
bool shows_wrong_kernel(const Finding& finding);
// Whether a case has such a finding.
bool is_wrong(const CaseResult& result);

// The range for its failure; null if it has none.
const CommitRange* blamed_range(const CaseResult& result);

}  // namespace kg
