// Asks git about commits and submodules. Only `fetch_commit` writes to a repository, and nothing
// here to an index or a work tree.
#pragma once

#include <optional>
#include <string>

#include "base/process.hpp"

namespace kg {

Process git(const Path& folder, std::vector<std::string> arguments);

// What a command prints under -z. `index` replaces the repository's own. Throws Error.
std::vector<std::string> git_words(const Path& folder, std::vector<std::string> arguments,
                                   const Path& index = {});

// The top of the work tree that holds `path`, which need not exist.
std::optional<Path> work_tree_of(const Path& path);

// The work tree of which this one is a submodule.
std::optional<Path> superproject_of(const Path& work_tree);

// The commit that `revision` names, which for A...B is their merge base. Empty when there is none.
std::string find_commit(const Path& work_tree, const std::string& revision);
// The same, but it throws an Error that says how to get a missing one.
std::string commit_of(const Path& work_tree, const std::string& revision);

// Gets it from a remote unless it is here, and likewise the commits that it pins in the submodules
// that are cloned. Throws an Error that says how else to get it.
void fetch_commit(const Path& work_tree, const std::string& commit);

// The commit that it pins in each submodule that is cloned, by path.
std::map<std::string, std::string> submodules_at(const Path& work_tree, const std::string& commit);

// The commit and its first parents, as far as this clone has them.
std::vector<std::string> lineage_of(const Path& work_tree, const std::string& commit);

// Whether `commit` is `later` or leads to it, as far as this clone can tell.
bool is_ancestor(const Path& work_tree, const std::string& commit, const std::string& later);

// Whether git has that file, or any below that folder.
bool is_tracked(const Path& work_tree, const Path& path);

}  // namespace kg
