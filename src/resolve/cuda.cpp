#include "base/error.hpp"
#include "resolve/compile.hpp"

namespace kg {

ResolvedKernel resolve_cuda(const KernelRequest& request) {
  if (!request.on_cuda()) throw Error("a .cu kernel runs only with --device cuda");
  Toolchain toolchain{.variable = "CUDACXX",
                      .compilers = {"nvcc", "/usr/local/cuda/bin/nvcc"},
                      .options = {"-O3", "-std=c++17", "-arch=" + request.device.text("cuda_arch"),
                                  "-Xcompiler=-fPIC", "-Xlinker=-z,defs"},
                      .host_prefix = "-Xcompiler="};
  if (const std::string home = variable("CUDA_HOME", request.spec.env); !home.empty()) {
    toolchain.compilers.insert(toolchain.compilers.begin(), home + "/bin/nvcc");
  }
  return compile_kernel(request, toolchain);
}

}  // namespace kg
