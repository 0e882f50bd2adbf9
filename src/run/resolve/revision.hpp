#pragma once

#include "run/resolve/cache.hpp"
#include "suite/case.hpp"

namespace kg {

struct Revision {
  Path work_tree;
  std::string commit;
};

// `name` in the repository that holds the kernel's file or, where it has none, its case file.
Revision find_revision(const KernelSpec& spec, const Path& file, const std::string& name);

// A repository's files at one commit, in the cache. Kernels with different `build` commands get
// different copies. Other runs wait for this object before they use the same copy.
class OldTree {
 public:
  OldTree(Revision revision, const KernelSpec& spec);

  const Path& root() const { return root_; }
  const Path& work_tree() const { return revision_.work_tree; }

  // A path in the work tree becomes its old self; any other stays as it is.
  Path relocate(const Path& path) const;
  // The same for every path in a spec, and in the search paths that it inherits.
  KernelSpec relocate(const KernelSpec& spec) const;

  // Throws Error when old code has reached a file of the work tree.
  void refuse_work_tree_file(const Path& file) const;

  bool is_built() const;
  void mark_built() const;

 private:
  bool is_versioned(const Path& real) const;
  std::string relocate_text(const std::string& text) const;

  Revision revision_;
  CacheEntry entry_;
  Path root_;
};

}  // namespace kg
