// Reads the table that Triton's `perf_report` saves: a column for each x, and then one for each
// line of the plot. Newer versions put the plot's y label after each line's name, as in "Triton
// (GB/s)".
#pragma once

#include "base/files.hpp"
#include "compare/results/results.hpp"

namespace kg {

bool looks_like_csv(std::string_view text);
bool is_known_unit(std::string_view label);

// One row for each x and line. `unit` is for lines that name none. Throws UnrecognisedFile for
// another kind of table, and Error for a broken one.
ResultSet read_triton_csv(std::string_view text, const Path& file, const std::string& unit);

}  // namespace kg
