#include "resolve/export.hpp"

#include <algorithm>

#include "resolve/cache.hpp"
#include "resolve/git.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

bool is_compiled(const Path& file) {
  return is_shared_library(file) || file.extension() == ".a" || file.extension() == ".o";
}

}  // namespace

Export::Export(const Path& work_tree, const std::string& commit, const Path& destination) {
  add(work_tree, commit, destination);
}

// Through an index of our own: `git archive` would drop files marked export-ignore.
void Export::add(const Path& work_tree, const std::string& commit, const Path& destination) {
  fs::create_directories(destination);
  const Path index = new_run_folder("index") / "index";
  const auto run = [&](std::vector<std::string> arguments) {
    return git_words(work_tree, std::move(arguments), index);
  };
  run({"read-tree", commit});
  run({"-c", "filter.lfs.smudge=", "-c", "filter.lfs.process=", "-c", "filter.lfs.required=false",
       "checkout-index", "--all", "--prefix=" + destination.string() + "/"});
  repositories_.push_back(
      {work_tree, destination, index, run({"ls-files", "-z", ":(attr:filter=lfs)"})});

  for (const auto& [name, pinned] : submodules_at(work_tree, commit)) {
    if (find_commit(work_tree / name, pinned).empty()) {
      missing_submodules_.push_back(destination / name);
    } else {
      add(work_tree / name, pinned, destination / name);
    }
  }
}

bool Export::fetch_large_files(const std::function<bool(const Path&)>& is_wanted) {
  bool fetched = false;
  for (Repository& one : repositories_) {
    const auto wanted = std::ranges::partition(
        one.pointers, [&](const std::string& name) { return !is_wanted(one.destination / name); });
    constexpr ptrdiff_t kBatch = 200;  // a command line has a limit
    for (auto next = wanted.begin(); next != wanted.end();) {
      const auto end = next + std::min(kBatch, wanted.end() - next);
      std::vector<std::string> arguments{"checkout-index", "--force",
                                         "--prefix=" + one.destination.string() + "/", "--"};
      arguments.insert(arguments.end(), std::exchange(next, end), end);
      git_words(one.work_tree, std::move(arguments), one.index);
      fetched = true;
    }
    one.pointers.erase(wanted.begin(), wanted.end());
  }
  return fetched;
}

void copy_work_tree(const Path& work_tree, const Path& destination) {
  std::vector<std::string> names =
      git_words(work_tree, {"ls-files", "-z", "--others", "--exclude-standard"});
  std::erase_if(names, is_compiled);  // nobody means to commit those
  std::ranges::move(git_words(work_tree, {"ls-files", "-z"}), std::back_inserter(names));
  for (const std::string& name : names) {
    const Path from = work_tree / name;
    const fs::file_status status = fs::symlink_status(from);
    if (fs::is_regular_file(status) || fs::is_symlink(status)) {
      fs::create_directories((destination / name).parent_path());
      fs::copy(from, destination / name,
               fs::copy_options::copy_symlinks | fs::copy_options::skip_existing);
    } else if (fs::exists(from / ".git")) {
      copy_work_tree(from, destination / name);
    }
  }
}

}  // namespace kg
