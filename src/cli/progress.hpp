// The progress display of a long run.
#pragma once

#include "commands/runner.hpp"

namespace kg {

// Shows the work's progress on standard error: a bar on a terminal, which is gone on return, and
// elsewhere a line now and then.
void with_progress(const std::function<void(const OnProgress&)>& work);

}  // namespace kg
