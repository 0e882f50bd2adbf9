// Runs a builtin's tasks on a pool of threads that belongs to the builtins alone.
#pragma once

#include <cstdint>
#include <functional>

namespace kg::kernels {

// How many of the threads on offer pay for their waking, given the arithmetic operations to do.
int threads_worth_using(int offered, double operations);

// Calls task(0) to task(count - 1) on this thread and up to `threads` - 1 others, which sleep
// between calls. Tasks should take microseconds at least, and start no tasks of their own. The
// first exception is rethrown.
void run_tasks(int64_t count, int threads, const std::function<void(int64_t)>& task);

}  // namespace kg::kernels
