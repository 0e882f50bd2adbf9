// Loads the result files that `history` works on, and puts them in order.
#pragma once

#include "compare/history.hpp"

namespace kg {

// The runs in a folder, oldest first, with only what a trend needs. The shards of a night are one
// run. It fills the history's `files` and `ignored`.
std::vector<ResultSet> load_runs(const Path& folder, const ResultLoader& loader,
                                 const std::vector<std::string>& only, History& history);

}  // namespace kg
