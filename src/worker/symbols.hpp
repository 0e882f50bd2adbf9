#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace kg {

// The functions that a 64-bit ELF shared library defines and exports, sorted; C++ names are
// mangled.
std::vector<std::string> exported_functions(const Path& library);

// Begins with "no symbol", and lists the kernels that the library does have.
std::string missing_symbol_message(const Path& library, const std::string& symbol);

}  // namespace kg
