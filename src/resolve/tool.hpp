// Runs an outside program that has to succeed, and turns its failure into a message for the user.
#pragma once

#include "base/error.hpp"
#include "base/process.hpp"

namespace kg {

// It ran to its end, unlike one that timed out or could not be started.
class ToolFailed : public Error {
 public:
  using Error::Error;
};

// Runs a compiler, git or a build command, and returns its standard output. When it fails, throws
// an Error that says `description` failed, in the tool's own words.
std::string run_tool(const Process& process, const std::string& description);

}  // namespace kg
