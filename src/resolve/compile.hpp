// Compiles a C, C++ or CUDA source into a shared library that a worker can load.
#pragma once

#include "resolve/kind.hpp"

namespace kg {

// How one language becomes a shared library. The compiler must take GCC's -I, -L, -M, -MF, -c, -o,
// -shared and -Xlinker.
struct Toolchain {
  std::string variable;                // names the user's compiler, as "CC" does
  std::vector<std::string> compilers;  // tried in order when it is unset
  std::vector<std::string> options;    // before the source, so the user's flags override them
  std::vector<std::string> libraries;  // after the user's flags
  std::string host_prefix;             // goes before an option meant for the host's compiler
};

// Its program and any options. Throws Error if there is none.
std::vector<std::string> find_compiler(const Toolchain& toolchain, const Variables& env);

Toolchain c_toolchain();

// Compiles and links the request's file. Only the compiler knows all that the result depends on, so
// it is asked in every run, and any caching is left to ccache.
ResolvedKernel compile_kernel(const KernelRequest& request, const Toolchain& toolchain);

}  // namespace kg
