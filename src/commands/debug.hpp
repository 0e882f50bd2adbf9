// Implements `debug`, which repeats the candidate's failing calls in one foreground process that a
// debugger or another tool can run.
#pragma once

#include "exec/scene.hpp"

namespace kg {

// For the compiler, when a kernel is to run behind this shell command, which may be empty.
std::vector<std::string> debug_flags_for(const std::string& prefix);

// This process becomes a worker that makes the scene's calls, or the command that runs one.
// Throws Error if it cannot.
[[noreturn]] void replay_in_foreground(const Scene& scene, bool is_known_to_fail,
                                       std::string prefix);

}  // namespace kg
