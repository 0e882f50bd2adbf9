// A Python worker starts as a copy of a process that has already imported its framework. The other
// end is python/kernelgate/worker/fork_server.py.
#pragma once

#include <optional>

#include "base/process_group.hpp"
#include "worker/loadable.hpp"

namespace kg {

// Like `group.spawn(process, streams)`: the worker is our child, and in that group. Nothing if no
// server can make one. Servers outlast a run.
std::optional<pid_t> fork_worker(const Loadable& loadable, const Process& process,
                                 const ProcessGroup& group, const std::vector<int>& streams);

}  // namespace kg
