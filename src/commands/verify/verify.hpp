// Implements `verify`, which shows whether a report's figures and verdicts follow from its raw
// data.
#pragma once

#include "base/files.hpp"
#include "report/verification.hpp"

namespace kg {

// Works a report out again from its samples and saved tensors, and runs no kernel. Throws Error
// when the file is no report or `saved` no folder.
Verification verify(const Path& report_file, const std::optional<Path>& saved);

}  // namespace kg
