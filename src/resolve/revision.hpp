// Lets a kernel be built and run as it was at another commit, in a copy that cannot reach the work
// tree's code by mistake.
#pragma once

#include "base/error.hpp"
#include "model/case.hpp"
#include "resolve/export.hpp"

namespace kg {

// In place of a revision: the work tree's files, without those that git ignores.
constexpr std::string_view clean_work_tree = "<work tree>";

struct Revision {
  Path work_tree;
  std::string commit;  // or `clean_work_tree`
};

// `name` in the repository that holds the kernel's file or, where it has none, its case file.
Revision find_revision(const KernelSpec& spec, const Path& file, const std::string& name);

// A kernel is there at its revision, and does not build or load.
class BrokenRevision : public Error {
 public:
  using Error::Error;
};

// A repository's files at one commit, in this run's folder.
class OldTree {
 public:
  explicit OldTree(Revision revision);

  const Path& root() const { return root_; }
  const Path& work_tree() const { return revision_.work_tree; }

  // A path in the work tree becomes its old self; any other stays as it is.
  Path relocate(const Path& path) const;
  // The same for every path in a spec, and in the search paths that it inherits.
  KernelSpec relocate(const KernelSpec& spec) const;

  // These two take relocated paths. The first fetches what the spec names from Git LFS, and throws
  // Error if that is in a missing submodule. The second links to the files that git does not track.
  void fetch_named_files(const KernelSpec& spec, const Path& file);
  void lend_untracked(const std::vector<Path>& files) const;
  // Returns whether any was still to be fetched.
  bool fetch_all_large_files();

  // Throws Error when old code has reached a file of the work tree.
  void refuse_work_tree_file(const Path& file) const;
  // Throws BrokenRevision, or a plain Error when the copy is incomplete and may be to blame.
  [[noreturn]] void fail(const std::string& why) const;

 private:
  void turn_links_inward() const;
  bool is_versioned(const Path& real) const;
  std::string relocate_text(const std::string& text) const;

  Revision revision_;
  Path root_;
  std::optional<Export> export_;
};

}  // namespace kg
