#pragma once

#include "base/process.hpp"

namespace kg {

// Runs a compiler, git or a build command, and returns its standard output. When it fails, throws
// an Error that says `description` failed, in the tool's own words.
std::string run_tool(const Process& process, const std::string& description);

}  // namespace kg
