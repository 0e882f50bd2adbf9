// Implements `rank`, which runs many candidates on the same cases and orders the right ones by
// speed.
#pragma once

#include "commands/runner.hpp"
#include "report/ranking.hpp"

namespace kg {

struct Entrant {
  std::string kernel;       // as the user wrote it
  std::vector<Case> cases;  // the suite, with it as the candidate
};

// A fault of a candidate goes into its own row. Throws Error for one of any other kernel.
// `check_inputs` gets the files that the run reads, before it and again after it.
Ranking rank(RunOptions options, std::span<const Entrant> entrants, const OnProgress& on_progress,
             const std::function<void(std::span<const Path>)>& check_inputs);

}  // namespace kg
