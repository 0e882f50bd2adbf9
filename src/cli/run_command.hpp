// The frame around a command that runs cases: it loads them, keeps the journal and writes results.
#pragma once

#include "cli/outputs.hpp"
#include "cli/run_flags.hpp"
#include "commands/run.hpp"
#include "judge/policy.hpp"

namespace kg {

// What `gate`, `sweep` and `tune` share: their arguments, and all that happens around the run.
struct RunCommand {
  using Work = std::function<Report(std::span<const Case>, const RunHooks&)>;

  // Adds --resume, and makes the command keep a journal beside its report.
  void declare_resume(Arguments& arguments);
  // Writes the results and gives the exit code. If an Error ends the run, it writes what was
  // finished and throws that again.
  int execute(const Work& work);

  RunFlags flags;
  Outputs outputs;
  std::function<int(const Report&)> exit_code_of = [](const Report& report) {
    return exit_code(report.status);
  };
  bool keeps_journal = false;
  bool resume = false;
};

}  // namespace kg
