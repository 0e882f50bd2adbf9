// Copies a repository's files into another folder. None of this writes to the repository, its index
// or its work tree.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace kg {

// All files of a commit in a new folder, with those of the submodules that are cloned. Files in Git
// LFS start as pointers, since they may be many and large.
class Export {
 public:
  Export(const Path& work_tree, const std::string& commit, const Path& destination);

  // Puts the content in place of each wanted pointer. Returns whether there was any.
  bool fetch_large_files(const std::function<bool(const Path&)>& is_wanted);
  // Where each would be. Their clones lack the commit, as a shallow one may.
  const std::vector<Path>& missing_submodules() const { return missing_submodules_; }

 private:
  struct Repository {
    Path work_tree;
    Path destination;
    Path index;
    std::vector<std::string> pointers;
  };

  void add(const Path& work_tree, const std::string& commit, const Path& destination);

  std::vector<Repository> repositories_;
  std::vector<Path> missing_submodules_;
};

// The work tree as it would be checked out if all its changes were committed.
void copy_work_tree(const Path& work_tree, const Path& destination);

}  // namespace kg
