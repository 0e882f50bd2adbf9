// Turns the log of NVIDIA's compute-sanitizer into observations.
#pragma once

#include "model/evidence.hpp"

namespace kg {

// What one tool of compute-sanitizer has written: the first report of each kind, or else a
// `skipped` if it does not vouch for the whole run.
Observations read_sanitizer_log(std::string_view tool, std::string_view log);

}  // namespace kg
