#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "resolve/kind.hpp"
#include "resolve/paths.hpp"
#include "resolve/python.hpp"

namespace kg {
namespace {

bool has_extension(const Spelling& spelling, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(
      extensions, [&](std::string_view extension) { return spelling.target.ends_with(extension); });
}

bool is_builtin(const Spelling& spelling) { return spelling.target == "builtin"; }
bool is_c(const Spelling& spelling) { return has_extension(spelling, {".c"}); }
bool is_cpp(const Spelling& spelling) { return has_extension(spelling, {".cpp", ".cc", ".cxx"}); }
bool is_cuda(const Spelling& spelling) { return has_extension(spelling, {".cu"}); }
bool is_stored(const Spelling& spelling) { return has_extension(spelling, {".safetensors"}); }

bool is_library(const Spelling& spelling) { return is_shared_library(spelling.target); }

bool is_python(const Spelling& spelling) {
  return is_python_file(spelling.target) || is_dotted_name(spelling.target);
}

// The first match wins. Python comes last, since "x.c" also reads as a module.
constexpr auto kKinds = std::to_array<KernelKind>({
    {"builtin", is_builtin, resolve_builtin},
    {"c", is_c, resolve_c},
    {"c++", is_cpp, resolve_cpp},
    {"cuda", is_cuda, resolve_cuda},
    {"library", is_library, resolve_library},
    {"stored", is_stored, resolve_stored},
    {"python", is_python, resolve_python},
});

}  // namespace

const KernelKind& kind_of(const Spelling& spelling) {
  for (const KernelKind& kind : kKinds) {
    if (kind.matches(spelling)) return kind;
  }
  throw Error(
      "expected a .c, .cpp, .cu, .so, .py or .safetensors file, a Python module or \"builtin\" but "
      "got {}",
      spelling.target);
}

}  // namespace kg
