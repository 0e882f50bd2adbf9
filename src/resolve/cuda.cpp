#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "resolve/compile.hpp"
#include "resolve/toolkit.hpp"

namespace kg {
namespace {

using Words = std::vector<std::string>;

// All that the user tells nvcc.
Words users_words(const KernelSpec& spec) {
  Words words = spec.flags;
  for (const char* name : {"CUDACXX", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"})
    std::ranges::move(split(variable(name, spec.env), ' '), std::back_inserter(words));
  return words;
}

bool uses_clang(const Words& words) { return join(words, " ").find("clang") != std::string::npos; }

bool names_a_target(const Words& words) {
  return std::ranges::any_of(words, [](const std::string& word) {
    const std::string option = word.substr(0, word.find('='));
    return option == "-arch" || option == "--gpu-architecture" || option == "-gencode" ||
           option == "--generate-code";
  });
}

// From Hopper on, instructions such as wgmma exist only in the card's own "a" target. The short
// form, -arch=sm_90a, would also compile for plain sm_90, which rejects them.
std::string target_of(const std::string& architecture) {
  std::string number = architecture.substr(std::size("sm_") - 1);
  if (std::stoi(number) >= 90) number += 'a';
  return fmt::format("-gencode=arch=compute_{0},code=sm_{0}", number);
}

}  // namespace

ResolvedKernel resolve_cuda(const KernelRequest& request) {
  if (!request.on_cuda()) throw Error("a .cu kernel runs only on a cuda device");
  Toolchain toolchain{.variable = "CUDACXX",
                      .compilers = toolkit_names("nvcc", request.spec.env),
                      .options = {"-O3", "-std=c++17", "-Xcompiler=-fPIC", "-Xlinker=-z,defs"},
                      .host_prefix = "-Xcompiler="};
  const Words words = users_words(request.spec);
  if (!names_a_target(words))
    toolchain.options.push_back(target_of(request.device.text("cuda_arch")));
  // Or both sides would have one copy of each static in a template. Clang needs no such flag.
  if (request.device.contains("gpu_one_worker") && !uses_clang(words))
    toolchain.options.emplace_back("-Xcompiler=-fno-gnu-unique");
  // So that compute-sanitizer and debuggers can name a source line.
  if (request.options.sanitize || !request.options.debug_flags.empty())
    toolchain.options.emplace_back("-lineinfo");
  return compile_kernel(request, toolchain);
}

}  // namespace kg
