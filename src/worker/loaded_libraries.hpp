// Tracks which shared libraries a worker has held, so that a report can name all the code behind a
// result.
#pragma once

#include "worker/messages.hpp"

namespace kg {

// Adds those that no earlier reply has named. For one that a call has loaded, it also names the
// places on LD_LIBRARY_PATH where a new file would be found first.
void report_libraries(Reply& reply, bool at_start);

// Calls `close`, having first noted what it may unload.
int close_noted_library(int (*close)(void*), void* library);

}  // namespace kg
