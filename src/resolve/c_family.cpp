#include "resolve/compile.hpp"

namespace kg {
namespace {

#if defined(__x86_64__)
constexpr const char* kForThisProcessor = "-march=native";
#else
constexpr const char* kForThisProcessor = "-mcpu=native";
#endif

Toolchain host_toolchain(std::string variable, std::vector<std::string> compilers) {
  return {.variable = std::move(variable),
          .compilers = std::move(compilers),
          .options = {"-O3", kForThisProcessor, "-fPIC", "-fno-semantic-interposition", "-pthread",
                      "-Wl,-z,defs"},
          .libraries = {"-lm"}};
}

}  // namespace

Toolchain c_toolchain() { return host_toolchain("CC", {"cc", "gcc", "clang"}); }

ResolvedKernel resolve_c(const KernelRequest& request) {
  return compile_kernel(request, c_toolchain());
}

ResolvedKernel resolve_cpp(const KernelRequest& request) {
  Toolchain toolchain = host_toolchain("CXX", {"c++", "g++", "clang++"});
  toolchain.options.emplace_back("-std=gnu++20");
  return compile_kernel(request, toolchain);
}

}  // namespace kg
