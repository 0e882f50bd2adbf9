// Chooses the interpreter that runs Python kernels, and tells which files it can load.
#pragma once

#include "base/process.hpp"

namespace kg {

// `chosen` is what --python said, if anything. Throws Error.
Path find_interpreter(const std::string& chosen, const Variables& env = {});

// A module, a function that `kernelgate.check` has pickled, or a public suite's solution.
bool is_python_file(const Path& file);

}  // namespace kg
