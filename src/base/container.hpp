// Reads the memory limit of the container that we run in, which the machine's own count ignores.
#pragma once

#include "base/files.hpp"

namespace kg {

// The bytes left under the tightest memory limit on this process's control group, or on any above
// it; INT64_MAX if there is none. /proc and /sys are read under `root`.
int64_t container_memory_left(const Path& root = "/");

}  // namespace kg
