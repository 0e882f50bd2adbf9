// AddressSanitizer's runtime must be the first library of a process, so workers preload it.
#pragma once

#include "base/process.hpp"

namespace kg {

// What the runtime says when it is not.
constexpr std::string_view runtime_is_late = "ASan runtime does not come first";

// The one that this compiler links. Throws Error if it has none.
Path sanitizer_runtime_of(std::vector<std::string> compiler, const Variables& env);

// `runtime` is a path, or a name for the loader.
void preload_runtime(const std::string& runtime, Variables& env);
bool has_sanitizer_runtime(const Variables& env);
bool is_sanitizer_runtime(std::string_view library);

}  // namespace kg
