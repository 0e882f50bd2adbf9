// Builds the `git bisect` command that a nightly report suggests for a failing case.
#pragma once

#include "base/files.hpp"
#include "model/report.hpp"

namespace kg {

// A command that finds the commit at which a night's case began to fail. It is for the folder in
// which the night ran, in any full clone. Empty if the case has no such range of commits.
std::string bisect_line(const CaseResult& result, const Path& work_tree);

}  // namespace kg
