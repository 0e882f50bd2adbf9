// Implements `accept`, which records a report's slowdowns as meant, so that the change that causes
// them can pass.
#pragma once

#include "commands/accepted.hpp"

namespace kg {

struct AcceptOptions {
  Path report;
  std::vector<std::string> only;
  std::optional<Path> case_file;  // if not the one that the report names
  std::string reason;
};

// Adds the report's slowdowns to the files beside their case files, and gives what it has added, by
// case file.
std::map<Path, Acceptances> accept_slowdowns(const AcceptOptions& options);

}  // namespace kg
