#pragma once

#include "base/files.hpp"
#include "report/model.hpp"

namespace kg {

std::string to_json(const Report& report);

// Throws Error naming the file and the cause when it is truncated, foreign or of a later version.
Report read_report(const Path& path);

}  // namespace kg
