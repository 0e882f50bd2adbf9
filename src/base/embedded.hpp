// Gives access to the data files that are compiled into the program, so that it needs no others to
// write a page or read a result file.
#pragma once

#include <span>
#include <string_view>

namespace kg {

struct EmbeddedFile {
  std::string_view name;  // its path below src/
  std::string_view text;
};

// The page's style and script and the built-in layouts, compiled in by embed.cmake.
std::span<const EmbeddedFile> embedded_files();

}  // namespace kg
