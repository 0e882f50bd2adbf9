// Makes a kernel of a shared library, whether it was given or has just been compiled, and sets the
// paths that its loader needs.
#pragma once

#include "resolve/kind.hpp"

namespace kg {

// The environment in which the loader looks in the spec's `path`, then in `more`, before elsewhere.
Variables with_library_path(const KernelSpec& spec, const std::vector<Path>& more = {});

// A kernel in this library, digested together with the libraries of its own that it needs.
// The compiler is asked for a sanitizer's runtime that the library calls but does not name.
ResolvedKernel library_kernel(const Path& library, Variables env,
                              const std::vector<std::string>& compiler);

// Lists a file in the record under its path from `folder`, which is the same at any revision.
void add_source(KernelRecord& record, const Path& file, const Path& folder, std::string digest);

// Those of LD_LIBRARY_PATH, for a process with these variables.
std::vector<Path> loader_folders(const Variables& env);
// Those of its run path.
std::vector<Path> run_folders(const Path& library);

}  // namespace kg
