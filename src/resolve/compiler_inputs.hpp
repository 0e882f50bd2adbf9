// Finds the headers and libraries behind a compiled kernel, from the compiler's make rules and the
// linker's trace.
#pragma once

#include <set>
#include <string_view>

#include "base/files.hpp"

namespace kg {

// The files that a compiler says it has read. They are for the report, and decide no rebuild.
class CompilerInputs {
 public:
  // Relative names start from `folder`.
  CompilerInputs(const Path& source, Path folder)
      : source_(source), folder_(std::move(folder)), files_{source} {}

  void add_make_rules(std::string_view rules);
  void add_linker_trace(std::string_view trace);

  // Without the system's, and those that were installed with the compiler.
  std::set<Path> own_files(const Path& compiler) const;

 private:
  void add(const Path& name);
  Path toolchain_at(const Path& prefix) const;
  std::set<Path> toolchains(const Path& compiler) const;

  Path source_;
  Path folder_;
  std::set<Path> files_;
};

}  // namespace kg
