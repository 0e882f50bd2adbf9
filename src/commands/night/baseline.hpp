// When a case's baseline moves. It is the first commit at which the case passed, and stays there
// while nothing gives a reason, so that small slowdowns add up against it. It moves only on a night
// that the case passes, and always to that night's commit.
#pragma once

#include "model/report.hpp"

namespace kg {

// Sets `revision`, and `moved` if the case starts afresh. `earlier` is empty for a new case.
Baseline start_of_night(Baseline earlier, const std::string& problem_sha256,
                        const std::string& commit, bool resets);

// `is_committed` says that the commit has all that was run.
Baseline end_of_night(Baseline start, const CaseResult& result, const std::string& commit,
                      bool is_committed);

}  // namespace kg
