// Runs one night of a nightly job, in which each case's original is its own candidate at an earlier
// commit.
#pragma once

#include "commands/run.hpp"
#include "suite/suite.hpp"

namespace kg {

struct NightOptions {
  Path folder;
  bool resets_baselines = false;
  std::vector<Path> files;  // these two gave the cases
  SuiteOptions suite;
  std::optional<Shard> shard;
};

// `sweep --history`: runs each case against its baseline revision, and adds the report to the
// folder. It does that for the report of a RunStopped too.
Report sweep_night(const NightOptions& night, const RunOptions& options,
                   std::span<const Case> as_written, const RunHooks& hooks);

}  // namespace kg
