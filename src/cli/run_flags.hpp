// Turns the options of `gate` and its kin into cases and the settings of a run.
#pragma once

#include "cli/command.hpp"
#include "exec/options.hpp"
#include "suite/suite.hpp"

namespace kg {

// Adds the findings that a list with commas names. Throws Error.
void add_kinds(std::vector<FindingKind>& kinds, const std::string& list);

// The arguments of every command that runs cases.
struct RunFlags {
  RunFlags();

  // This must outlive the parsing.
  void declare(Arguments& arguments);
  // Those that hold whatever the candidates are.
  void declare_judging(Arguments& arguments);
  // Call once, after the parsing. It also completes `run`.
  std::vector<Case> load();

  std::vector<Path> files;
  SuiteOptions suite;
  RunOptions run;
  bool has_compile_timeout = false;

 private:
  bool no_timing_ = false;
  bool fetches_ = false;
};

}  // namespace kg
