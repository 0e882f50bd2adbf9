#include "run/resolve/git.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "run/resolve/tool.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

Process git(const Path& folder, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"git", "-c", "core.sparseCheckout=false", "-c",
                                       "core.splitIndex=false", "-c", "core.fsmonitor=false"});
  // A hook sets these for its own repository, which need not be the one that we ask about.
  return {
      .arguments = std::move(arguments), .unset = {"GIT_DIR", "GIT_WORK_TREE"}, .folder = folder};
}

std::string without_newline(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

// Empty when git has no answer.
std::string rev_parse(const Path& folder, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "rev-parse");
  const ProcessResult result = run_process(git(folder, std::move(arguments)));
  return result.ok() ? without_newline(result.out) : "";
}

std::string find_commit(const Path& work_tree, const std::string& revision) {
  if (revision.starts_with('-')) return "";
  return rev_parse(work_tree, {"--verify", "--quiet", revision + "^{commit}"});
}

std::string advice_for_missing(const Path& work_tree, const std::string& revision) {
  if (!find_commit(work_tree, "origin/" + revision).empty()) {
    return fmt::format("did you mean origin/{}?", revision);
  }
  if (rev_parse(work_tree, {"--is-shallow-repository"}) == "true") {
    return "this is a shallow clone, so fetch the revision first (git fetch --unshallow, git fetch "
           "origin BRANCH:BRANCH, or fetch-depth: 0 in GitHub Actions)";
  }
  const std::string refs =
      run_process(git(work_tree, {"for-each-ref", "--format=%(refname:short)"})).out;
  if (trim(refs).empty()) return "it has no commits yet";
  return "the nearest branch or tag is " + nearest(revision, split(trim(refs), '\n'));
}

void export_submodules(const Path& work_tree, const std::string& commit, const Path& destination) {
  const std::string listing = run_tool(git(work_tree, {"ls-tree", "-rz", commit}), "git ls-tree");
  constexpr std::string_view kSubmodule = "160000 commit ";
  for (const std::string& entry : split(listing, '\0')) {
    if (!entry.starts_with(kSubmodule)) continue;
    const size_t tab = entry.find('\t');
    const std::string pinned = entry.substr(kSubmodule.size(), tab - kSubmodule.size());
    const std::string name = entry.substr(tab + 1);
    if (!fs::exists(work_tree / name / ".git")) continue;
    export_commit(work_tree / name, commit_of(work_tree / name, pinned), destination / name);
  }
}

}  // namespace

std::optional<Path> work_tree_of(const Path& path) {
  Path folder = path;
  while (!fs::is_directory(folder)) folder = folder.parent_path();
  Process question = git(folder, {"rev-parse", "--show-toplevel"});
  question.env["LC_ALL"] = "C";
  const ProcessResult result = run_process(question);
  if (result.ok()) return without_newline(result.out);
  if (result.err.find("not a git repository") != std::string::npos) return std::nullopt;
  throw Error("git cannot read {}:\n{}", folder.string(), trim(result.err));
}

std::optional<Path> superproject_of(const Path& work_tree) {
  const std::string found = rev_parse(work_tree, {"--show-superproject-working-tree"});
  return found.empty() ? std::nullopt : std::optional<Path>(found);
}

std::string commit_of(const Path& work_tree, const std::string& revision) {
  std::string commit = find_commit(work_tree, revision);
  if (!commit.empty()) return commit;
  throw Error("unknown revision \"{}\" in {}: {}", revision, work_tree.string(),
              advice_for_missing(work_tree, revision));
}

// Through an index of our own: `git archive` would drop files marked export-ignore.
void export_commit(const Path& work_tree, const std::string& commit, const Path& destination) {
  fs::create_directories(destination);
  const Path index = destination / ".kernelgate-index";
  for (Process step :
       {git(work_tree, {"read-tree", commit}),
        git(work_tree, {"checkout-index", "--all", "--prefix=" + destination.string() + "/"})}) {
    step.env["GIT_INDEX_FILE"] = index;
    run_tool(step, "exporting commit " + commit);
  }
  fs::remove(index);
  export_submodules(work_tree, commit, destination);
}

}  // namespace kg
