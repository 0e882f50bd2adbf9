// Loops over a suite's cases, or over one shard of them, and gives the report.
#pragma once

#include "commands/run.hpp"

namespace kg {

struct SweepOptions {
  std::optional<Shard> shard;
  // With --only and --resume, the whole suite. Its other finished cases stay in the report.
  std::span<const Case> whole_suite;
};

// Runs each case in turn, for `gate` and `sweep`. The cases are those of all shards. Throws
// RunStopped.
Report sweep(const std::string& command, const RunOptions& options, std::span<const Case> cases,
             const SweepOptions& sweep, const RunHooks& hooks);

}  // namespace kg
