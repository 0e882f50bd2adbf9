#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace kg {

// The files that a compiled library was made from, each with a fingerprint: the SHA-256 of a
// kernel's own file, or the size and times of a system file or a very large one.
class Dependencies {
 public:
  // Files that were installed with `compiler` count as the system's, unless `source` is one.
  Dependencies(const Path& compiler, Path source);

  // Relative names in these two start from `folder`.
  void add_make_rules(std::string_view rules, const Path& folder);
  void add_linker_trace(std::string_view trace, const Path& folder);
  // Watches the places where a new header would hide one that was found.
  void add_shadows(const std::vector<Path>& include_folders);

  bool unchanged() const;
  // The kernel's own files, with the SHA-256 of those that have one.
  std::map<Path, std::string> own_files() const;

  std::string serialize() const;
  void deserialize(std::string_view text);

 private:
  void add(const Path& file);
  Path toolchain_at(const Path& prefix) const;
  std::set<Path> toolchains_that_ran() const;
  bool is_own(const Path& file) const;
  std::string fingerprint(const Path& file) const;

  Path source_;
  Path toolchain_;
  std::map<Path, std::string> files_;
};

}  // namespace kg
