// Runs real cases for `doctor`, to learn which languages work on this machine and how noisy its
// timing is.
#pragma once

#include "exec/options.hpp"
#include "model/report.hpp"

namespace kg {

struct LanguageCheck {
  std::string language;
  bool works = false;
  std::string detail;  // its compiler or interpreter, or what stands in the way
};

// Gates each of `init`'s starter kernels, and adds what their devices say to `environment`.
std::vector<LanguageCheck> check_languages(const RunOptions& options, Params& environment);

// A single-threaded kernel timed against itself; nothing if that fails.
std::optional<Timing> time_against_itself(RunOptions options);

}  // namespace kg
