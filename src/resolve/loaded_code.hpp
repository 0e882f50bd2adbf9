// Records all the code that a kernel has used while it ran, so that a result is reused only while
// none of that has changed.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "worker/worker.hpp"

namespace kg {

// What the workers of one kernel have loaded: libraries and Python modules, and the places where a
// new file would be found in their stead. An installed package counts as one.
class LoadedCode {
 public:
  // Names in a record start from `folder`. The kernel's own digest covers `target`.
  LoadedCode(const Path& folder, Path target);

  void add(const LoadedFiles& files);
  // A call that looks for a library in vain leaves no trace, so any new one here counts.
  void add_library_folder(const Path& folder) { add_names(folder / "*.so"); }
  // Takes in what an earlier run recorded, once `first_change_since` has found no change.
  void adopt(const std::map<std::string, std::string>& earlier);

  // Fingerprints by name.
  std::map<std::string, std::string> record() const;
  // The name of something that is not as that record has it; empty when all is.
  std::string first_change_since(const std::map<std::string, std::string>& earlier) const;

  std::set<Path> own_libraries() const;
  // The installed packages and system libraries that came with it, which no digest of it covers.
  std::set<Path> installed() const;
  // Digests of the user's own code that was first loaded during a call.
  std::set<std::string> own_late_code() const;

 private:
  void add_names(const Path& pattern);
  std::string name_of(const Path& path) const;
  Path path_of(const std::string& name) const { return (folder_ / name).lexically_normal(); }

  mutable std::mutex mutex_;  // several jobs add to it and read it, once cases are running
  Path folder_;
  Path target_;
  std::map<Path, std::string> fingerprints_;
  std::map<std::string, std::string> adopted_;
  std::set<Path> at_start_;
  std::set<Path> own_libraries_;
  std::set<std::string> own_late_code_;
};

}  // namespace kg
