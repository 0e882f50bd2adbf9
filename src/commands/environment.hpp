// Collects the facts that a report gives about where and when it was made.
#pragma once

#include "base/files.hpp"
#include "base/params.hpp"

namespace kg {

// The hardware, the system, how kernelgate was built, and the revision that `folder` is at.
Params describe_environment(const Path& folder);

std::string utc_now();  // 2026-01-31T02:00:00Z

}  // namespace kg
