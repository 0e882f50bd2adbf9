// Looks up an address in a library's debugging information, with libdw.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace kg {

struct SourcePlace {
  std::string function;  // empty when it is unknown
  Path file;             // empty without debugging information
  int line = 0;
};

// The place of an instruction in a library, and then those of the calls that were inlined to get
// there. There is always one.
std::vector<SourcePlace> source_places(const Path& library, uint64_t offset);

}  // namespace kg
