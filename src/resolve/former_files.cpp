#include "resolve/former_files.hpp"

#include <algorithm>

#include "resolve/git.hpp"
#include "resolve/paths.hpp"
#include "resolve/tool.hpp"

namespace kg {
namespace fs = std::filesystem;

std::vector<FormerFile> former_files(const Path& case_file, const std::string& revision) {
  std::error_code unreadable;
  if (!fs::is_regular_file(case_file, unreadable)) return {};
  const Path file = real_path(case_file);
  const std::optional<Path> work_tree = work_tree_of(file);
  const std::string commit = work_tree ? find_commit(*work_tree, revision) : "";
  if (commit.empty()) return {};
  const auto text_of = [&](const std::string& name) {
    return run_tool(git(*work_tree, {"cat-file", "--filters", commit + ":" + name}),
                    "reading " + name + " at " + revision);
  };
  const std::vector<std::string> names =
      git_words(*work_tree, {"ls-tree", "-rz", "--name-only", commit});
  const std::string own_name = file.lexically_relative(*work_tree);
  if (std::ranges::count(names, own_name) > 0) return {{case_file, text_of(own_name)}};
  std::vector<FormerFile> gone;
  for (const std::string& name : names) {
    const Path path = *work_tree / name;
    const bool is_alike =
        path.filename() == file.filename() ||
        (path.parent_path() == file.parent_path() && path.extension() == file.extension());
    if (is_alike && !fs::exists(path, unreadable)) gone.push_back({path, text_of(name)});
  }
  return gone;
}

}  // namespace kg
