// Saves `rank` from computing the same truth again for each candidate.
#pragma once

#include "base/memory.hpp"
#include "exec/helpers.hpp"
#include "model/op.hpp"

namespace kg {

// What references have answered, for the next candidate that meets the same case. All candidates
// ask in one order, so the first answers are kept rather than the latest.
struct OracleCache {
  bool takes(int64_t bytes) { return (free_bytes -= bytes) > 0; }

  std::map<std::string, HelperResult> calls;
  std::map<std::pair<std::string, RowsByOutput>, ExpectedByOutput> formula_rows;
  int64_t free_bytes = available_memory() / 8;
};

}  // namespace kg
