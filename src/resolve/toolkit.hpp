// Says where to look for nvcc and compute-sanitizer.
#pragma once

#include "base/process.hpp"

namespace kg {

// The names to try, in order, for a program of the CUDA Toolkit.
inline std::vector<std::string> toolkit_names(const std::string& program, const Variables& env) {
  std::vector<std::string> names{program, "/usr/local/cuda/bin/" + program};
  if (const std::string home = variable("CUDA_HOME", env); !home.empty())
    names.insert(names.begin(), home + "/bin/" + program);
  return names;
}

}  // namespace kg
