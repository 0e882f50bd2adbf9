#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

// Questions to git. None of them writes to a repository, its index or its work tree.
namespace kg {

// The top of the work tree that holds `path`, which need not exist.
std::optional<Path> work_tree_of(const Path& path);

// The work tree of which this one is a submodule.
std::optional<Path> superproject_of(const Path& work_tree);

// The commit that `revision` names. Throws an Error that says how to get a missing one.
std::string commit_of(const Path& work_tree, const std::string& revision);

// Writes all files of the commit to a new folder, with those of the submodules that are cloned.
void export_commit(const Path& work_tree, const std::string& commit, const Path& destination);

}  // namespace kg
