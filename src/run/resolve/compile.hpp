#pragma once

#include "run/resolve/kind.hpp"

namespace kg {

// How one language becomes a shared library. The compiler must take GCC's -I, -L, -M, -o, -shared
// and -Xlinker.
struct Toolchain {
  std::string variable;                // names the user's compiler, as "CC" does
  std::vector<std::string> compilers;  // tried in order when it is unset
  std::vector<std::string> options;    // before the source, so the user's flags override them
  std::vector<std::string> libraries;  // after the user's flags
  std::string host_prefix;             // goes before an option meant for the host's compiler
};

// Compiles the request's file, or finds it in the cache without starting any process.
ResolvedKernel compile_kernel(const KernelRequest& request, const Toolchain& toolchain);

}  // namespace kg
