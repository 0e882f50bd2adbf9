#include "resolve/revision.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "resolve/cache.hpp"
#include "resolve/git.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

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
    return {*work_tree, name == clean_work_tree ? name : commit_of(*work_tree, name)};
  }
  throw Error("{} is not in a git repository, so it has no revision \"{}\"", file.string(), name);
}

OldTree::OldTree(Revision revision)
    : revision_(std::move(revision)), root_(new_run_folder("revision") / "tree") {
  fs::create_directory(root_);
  if (revision_.commit == clean_work_tree) {
    copy_work_tree(work_tree(), root_);
  } else {
    export_.emplace(work_tree(), revision_.commit, root_);
  }
  turn_links_inward();
}

// An absolute link into the work tree would hand the old code today's file.
void OldTree::turn_links_inward() const {
  std::vector<Path> links;
  for (const auto& entry : fs::recursive_directory_iterator(root_)) {
    if (entry.is_symlink() && fs::read_symlink(entry).is_absolute()) links.push_back(entry);
  }
  for (const Path& link : links) {
    const Path old = relocate(fs::read_symlink(link));
    std::error_code dangling;
    if (!is_within(old, root_) || !fs::exists(old, dangling)) continue;
    fs::remove(link);
    fs::create_symlink(old, link);
  }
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
  for (Path& file : old.files) file = relocate(file);
  if (spec.adapter.starts_with('/')) old.adapter = relocate(Path(spec.adapter));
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

void OldTree::fetch_named_files(const KernelSpec& spec, const Path& file) {
  if (!export_) return;
  std::vector<Path> named = spec.files;
  named.push_back(file);
  for (const Path& submodule : export_->missing_submodules()) {
    const auto is_inside = [&](const Path& path) { return is_within(path, submodule); };
    if (std::ranges::any_of(named, is_inside) || std::ranges::any_of(spec.path, is_inside))
      fail("it needs a submodule");
  }
  const std::string commands = join(spec.flags, " ") + " " + spec.build;
  export_->fetch_large_files([&](const Path& pointer) {
    return commands.find(pointer.filename()) != std::string::npos ||
           std::ranges::any_of(named, [&](const Path& path) { return is_within(pointer, path); });
  });
}

void OldTree::lend_untracked(const std::vector<Path>& files) const {
  for (const Path& old : files) {
    if (!is_within(old, root_) || fs::exists(fs::symlink_status(old))) continue;
    const Path today = work_tree() / old.lexically_relative(root_);
    if (!fs::exists(today) || is_tracked(work_tree(), today)) continue;
    fs::create_directories(old.parent_path());
    fs::create_symlink(today, old);
  }
}

bool OldTree::fetch_all_large_files() {
  return export_ && export_->fetch_large_files([](const Path&) { return true; });
}

void OldTree::refuse_work_tree_file(const Path& file) const {
  if (!is_versioned(real_path(file))) return;
  throw Error(
      "the old code reaches {} in the work tree; name it by a relative path and, if it is opened "
      "at run time, list it in \"files\"",
      file.string());
}

void OldTree::fail(const std::string& why) const {
  if (!export_ || export_->missing_submodules().empty()) throw BrokenRevision(why);
  throw Error(
      "{}\nthe submodule {} lacks the commit that this revision pins; if it is a shallow clone, "
      "run git fetch --unshallow in it",
      why, export_->missing_submodules().front().lexically_relative(root_).string());
}

}  // namespace kg
