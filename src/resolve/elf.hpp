// Reads a shared library without loading it, to digest its code and to list what it exports and
// needs.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace kg {

struct SharedObject {
  // Of its code, data and symbols, but not of what only says where it was built: debugging
  // information, the build id and the run path.
  std::string code_sha256;
  std::vector<std::string> needed;
  std::vector<std::string> functions;  // those that it exports; C++ names are mangled
  // Statics of inline functions and templates, of which a process has one whatever defines them.
  std::vector<std::string> unique_objects;
  std::string run_path;  // as stored, with $ORIGIN
  bool calls_address_sanitizer = false;
};

// A file that cannot be taken apart is digested whole, and left for the loader to refuse.
SharedObject read_shared_object(const Path& file);

// In hexadecimal; empty when it has none.
std::string build_id_of(const Path& file);

// Begins with "no symbol", and lists the kernels that the library does have.
std::string missing_symbol_message(const Path& library, const std::string& symbol);

}  // namespace kg
