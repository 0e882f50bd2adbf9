// The folder of `sweep --history`. It holds nothing but reports, and each case's baseline is in the
// latest that has the case. So a night that fails, or runs only some cases, takes nothing away.
#pragma once

#include "base/files.hpp"
#include "model/report.hpp"

namespace kg {

struct EarlierNights {
  int64_t last_number = 0;
  std::map<std::string, Baseline> baselines;  // by id
  std::vector<std::string> unreadable;        // the errors
};

// Makes the folder if it is missing, and throws Error if it cannot be written.
EarlierNights read_nights(const Path& folder);

// These two take a report that has a `night`.
std::string night_file_name(const Report& report);
void add_night(const Path& folder, const Report& report);

// Whether a case fails, and for more than its time or memory.
bool is_wrong(const CaseResult& result);

// The range for its failure; null if it has none.
const CommitRange* blamed_range(const CaseResult& result);

}  // namespace kg
