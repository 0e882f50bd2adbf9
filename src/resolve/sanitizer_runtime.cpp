#include "resolve/sanitizer_runtime.hpp"

#include <sys/utsname.h>

#include "base/text.hpp"
#include "resolve/tool.hpp"

namespace kg {

Path sanitizer_runtime_of(std::vector<std::string> compiler, const Variables& env) {
  utsname system{};
  ::uname(&system);
  compiler.emplace_back();
  // Clang's come first, since it would find GCC's too.
  for (const std::string& name : {fmt::format("libclang_rt.asan-{}.so", system.machine),
                                  std::string("libclang_rt.asan.so"), std::string("libasan.so")}) {
    compiler.back() = "-print-file-name=" + name;
    const Path found = trim(run_tool({compiler, env}, "looking for AddressSanitizer"));
    if (found.is_absolute()) return found;
  }
  throw Error("{} has no AddressSanitizer runtime", compiler.front());
}

void preload_runtime(const std::string& runtime, Variables& env) {
  if (has_sanitizer_runtime(env)) return;
  // It looks for the C++ runtime only as it starts, and could otherwise not throw.
  env["LD_PRELOAD"] = fmt::format("{} libstdc++.so.6 {}", runtime, variable("LD_PRELOAD", env));
  // The worker explains signals itself, and CUDA maps memory where the runtime would allow none.
  env["ASAN_OPTIONS"] =
      "detect_leaks=0:abort_on_error=1:allocator_may_return_null=1:handle_segv=0:handle_sigbus=0:"
      "handle_sigfpe=0:protect_shadow_gap=0:" +
      variable("ASAN_OPTIONS", env);
}

bool has_sanitizer_runtime(const Variables& env) {
  return is_sanitizer_runtime(variable("LD_PRELOAD", env));
}

bool is_sanitizer_runtime(std::string_view library) {
  return library.find("libasan.so") != library.npos ||
         library.find("libclang_rt.asan") != library.npos;
}

}  // namespace kg
