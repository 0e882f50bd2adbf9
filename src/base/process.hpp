// Runs another program, such as a compiler or git, and collects what it prints.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace kg {

using Variables = std::map<std::string, std::string>;

struct Process {
  std::vector<std::string> arguments;  // the program first; no shell reads them
  Variables env;                       // laid over ours
  std::vector<std::string> unset;      // variables of ours that it must not see
  Path folder;                         // empty for our working folder
  double timeout_s = std::numeric_limits<double>::infinity();
};

struct ProcessResult {
  int status = 0;  // as a shell gives it: 128 + N after signal N
  bool timed_out = false;
  std::string out;
  std::string err;

  bool ok() const { return status == 0 && !timed_out; }
};

// Runs it to its end with no input. Whatever it started ends with it, at its time-out, or with
// this process, however that dies. Throws Error when the program cannot be started.
ProcessResult run_process(const Process& process);

// A variable as a child given `env` would see it; empty when unset.
std::string variable(const std::string& name, const Variables& env = {});

// The absolute path that a shell would run for `name`, with links left as they are.
std::optional<Path> find_program(const std::string& name, const Variables& env = {});

}  // namespace kg
