#pragma once

#include <span>
#include <string>

#include "base/files.hpp"

namespace kg {

// $XDG_CACHE_HOME/kernelgate, or a temporary folder where that cannot be written. Code is loaded
// from it, so it belongs to this user and nobody else can enter it.
Path cache_folder();

// One folder of the cache, locked against other runs for as long as this object lives. Making a
// new entry removes those of its section that have not been used for a month.
class CacheEntry {
 public:
  CacheEntry(const std::string& section, std::span<const std::string> key);

  const Path& folder() const { return folder_; }

 private:
  Path folder_;
  Descriptor lock_;
};

}  // namespace kg
