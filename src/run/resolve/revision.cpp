#include "run/resolve/revision.hpp"

#include "base/error.hpp"
#include "base/process.hpp"
#include "run/resolve/git.hpp"
#include "run/resolve/paths.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

std::vector<std::string> key_of(const Revision& revision, const KernelSpec& spec) {
  std::vector<std::string> key = {revision.work_tree, revision.commit};
  if (spec.build.empty()) return key;
  key.insert(key.end(), {spec.build, spec.folder});
  for (const auto& [name, value] : spec.env) key.insert(key.end(), {name, value});
  for (const char* name : {"CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "VIRTUAL_ENV"}) {
    key.push_back(variable(name));
  }
  return key;
}

bool is_environment(const Path& folder) {
  return fs::exists(folder / "pyvenv.cfg") || fs::exists(folder / "conda-meta");
}

}  // namespace

Revision find_revision(const KernelSpec& spec, const Path& file, const std::string& name) {
  std::vector<Path> places = {file};
  if (!fs::exists(file)) {  // a module, or a library that is searched for
    places.insert(places.end(), spec.path.begin(), spec.path.end());
    places.push_back(fs::current_path());
  }
  for (const Path& place : places) {
    std::optional<Path> work_tree = work_tree_of(real_path(place));
    if (!work_tree) continue;
    // A case file outside a submodule speaks of the revisions of the project around it.
    while (!is_within(real_path(spec.folder), *work_tree)) {
      const auto outer = superproject_of(*work_tree);
      if (!outer) break;
      work_tree = outer;
    }
    return {*work_tree, commit_of(*work_tree, name)};
  }
  throw Error("{} is not in a git repository, so it has no revision \"{}\"", file.string(), name);
}

OldTree::OldTree(Revision revision, const KernelSpec& spec)
    : revision_(std::move(revision)),
      entry_("revisions", key_of(revision_, spec)),
      root_(entry_.folder() / "tree") {
  if (!spec.build.empty() && !is_built()) fs::remove_all(root_);  // a failed build's remains
  if (fs::exists(root_)) return;
  const Path partial = entry_.folder() / "partial";
  fs::remove_all(partial);
  export_commit(work_tree(), revision_.commit, partial);
  fs::rename(partial, root_);
}

// Installed packages, our own files and the cache may lie in a work tree without being part of it.
bool OldTree::is_versioned(const Path& real) const {
  if (!is_within(real, work_tree())) return false;
  if (is_within(real, cache_folder()) || is_within(real, resource_folder())) return false;
  for (Path folder = real; folder != work_tree() && folder.has_relative_path();
       folder = folder.parent_path()) {
    if (is_environment(folder)) return false;
  }
  return true;
}

Path OldTree::relocate(const Path& path) const {
  // A link that is itself in the work tree may have pointed elsewhere at the revision.
  for (const Path& real : {real_path(path.parent_path()) / path.filename(), real_path(path)}) {
    const Path plain = real.lexically_normal();
    if (!is_versioned(plain)) continue;
    const Path relative = plain.lexically_relative(work_tree());
    const Path old = relative == "." ? root_ : root_ / relative;
    if (is_versioned(real_path(path)) || fs::exists(old)) return old;
  }
  return path;
}

// Absolute paths inside flags, variables and commands.
std::string OldTree::relocate_text(const std::string& text) const {
  constexpr std::string_view kEnds = " \t\n:;,\"'";
  const std::string& top = work_tree().native();
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(top); at != text.npos; at = text.find(top, done)) {
    const size_t end = text.find_first_of(kEnds, at + top.size());
    const bool versioned = is_versioned(Path(text.substr(at, end - at)).lexically_normal());
    result += text.substr(done, at - done) + (versioned ? root_.string() : top);
    done = at + top.size();
  }
  return result + text.substr(done);
}

KernelSpec OldTree::relocate(const KernelSpec& spec) const {
  KernelSpec old = spec;
  old.folder = relocate(spec.folder);
  for (Path& folder : old.path) folder = relocate(folder);
  old.flags =
      map_flag_paths(spec.flags, spec.folder, [&](const Path& path) { return relocate(path); });
  for (std::string& flag : old.flags) flag = relocate_text(flag);
  old.build = relocate_text(spec.build);
  for (auto& [name, value] : old.env) value = relocate_text(value);
  for (const char* name : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH",
                           "LD_LIBRARY_PATH", "PYTHONPATH"}) {
    std::vector<Path> folders = split_search_path(variable(name, spec.env));
    for (Path& folder : folders) folder = relocate(fs::absolute(folder));
    if (!folders.empty()) old.env[name] = join_search_path(folders);
  }
  return old;
}

void OldTree::refuse_work_tree_file(const Path& file) const {
  if (!is_versioned(real_path(file))) return;
  throw Error(
      "the old code reaches {} in the work tree, by an absolute path or a link; name it by "
      "a relative path",
      file.string());
}

bool OldTree::is_built() const { return fs::exists(entry_.folder() / "built"); }

void OldTree::mark_built() const { write_file_atomically(entry_.folder() / "built", ""); }

}  // namespace kg
