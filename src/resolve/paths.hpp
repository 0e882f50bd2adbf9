// Compares paths, and rewrites those inside search paths and compiler flags.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace kg {

// Whether `path` is `folder` or lies below it, by their spelling alone.
bool is_within(const Path& path, const Path& folder);

// Headers and libraries of the operating system or the CUDA Toolkit, which are not a kernel's own.
bool is_system_file(const Path& file);

// By its name.
bool is_shared_library(const Path& file);

// Absolute, with links followed as far as it exists.
Path real_path(const Path& path);

// The entries of a list such as $PATH, without the empty ones.
std::vector<Path> split_search_path(const std::string& list);

// Such a list. A folder whose name holds a separator is reached through a link in the cache.
std::string join_search_path(const std::vector<Path>& folders);

// Compiler flags, with each file or folder that they name made absolute and passed to `change`.
std::vector<std::string> map_flag_paths(const std::vector<std::string>& flags, const Path& folder,
                                        const std::function<Path(const Path&)>& change);

}  // namespace kg
