#include "resolve/git.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "resolve/tool.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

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

constexpr std::string_view kShallowAdvice =
    "this is a shallow clone, so fetch the revision first (git fetch --unshallow, git fetch "
    "origin BRANCH:BRANCH, or fetch-depth: 0 in GitHub Actions)";

bool is_shallow(const Path& work_tree) {
  return rev_parse(work_tree, {"--is-shallow-repository"}) == "true";
}

// Of A...B, where either may be left out for HEAD.
std::optional<std::pair<std::string, std::string>> ends_of(const std::string& revision) {
  const size_t dots = revision.find("...");
  if (dots == std::string::npos) return std::nullopt;
  const auto or_head = [](const std::string& end) { return end.empty() ? "HEAD" : end; };
  return std::pair(or_head(revision.substr(0, dots)), or_head(revision.substr(dots + 3)));
}

std::string advice_for_missing(const Path& work_tree, const std::string& revision) {
  if (!find_commit(work_tree, "origin/" + revision).empty()) {
    return fmt::format("did you mean origin/{}?", revision);
  }
  if (is_shallow(work_tree)) return std::string(kShallowAdvice);
  const std::string refs =
      run_process(git(work_tree, {"for-each-ref", "--format=%(refname:short)"})).out;
  if (trim(refs).empty()) return "it has no commits yet";
  return "the nearest branch or tag is " + nearest(revision, split(trim(refs), '\n'));
}

void fetch_one(const Path& work_tree, const std::string& commit) {
  // It was read from a file, and git would take other text for an option or a refspec.
  if (!is_hash(commit)) throw Error("\"{}\" is not a commit's hash", commit);
  if (!find_commit(work_tree, commit).empty()) return;
  std::vector<std::string> command{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"};
  if (is_shallow(work_tree)) command.emplace_back("--depth=1");
  std::vector<std::string> remotes = split(trim(run_process(git(work_tree, {"remote"})).out), '\n');
  std::erase(remotes, "");
  std::string refusal = "the clone has no remote";
  for (const std::string& remote : remotes) {
    Process fetch = git(work_tree, command);
    fetch.arguments.insert(fetch.arguments.end(), {"--", remote, commit});
    fetch.env["GIT_TERMINAL_PROMPT"] = "0";
    fetch.timeout_s = 600;
    // Shards that share a clone take turns at its lock.
    for (int tries = 30; tries > 0; --tries) {
      refusal = trim(run_process(fetch).err);
      if (!find_commit(work_tree, commit).empty()) return;
      if (refusal.find("shallow.lock") == std::string::npos &&
          refusal.find("shallow file") == std::string::npos)
        break;
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }
  throw Error(
      "the commit {} is not in {}, and could not be fetched: {}\n"
      "get it with git fetch origin {} or git fetch --unshallow, or check out with "
      "fetch-depth: 0 (GitHub) or GIT_DEPTH: 0 (GitLab)",
      commit, work_tree.string(), refusal, commit);
}

}  // namespace

Process git(const Path& folder, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"git", "-c", "core.sparseCheckout=false", "-c",
                                       "core.splitIndex=false", "-c", "core.fsmonitor=false"});
  // A hook sets these for its own repository, which need not be the one that we ask about.
  return {
      .arguments = std::move(arguments), .unset = {"GIT_DIR", "GIT_WORK_TREE"}, .folder = folder};
}

std::vector<std::string> git_words(const Path& folder, std::vector<std::string> arguments,
                                   const Path& index) {
  Process command = git(folder, std::move(arguments));
  if (index.empty()) {
    command.unset.emplace_back("GIT_INDEX_FILE");
  } else {
    command.env["GIT_INDEX_FILE"] = index;
  }
  try {
    std::vector<std::string> words = split(run_tool(command, "git"), '\0');
    std::erase(words, "");
    return words;
  } catch (const ToolFailed& failure) {
    throw Error("in {}, {}", folder.string(), failure.what());  // no fault of the kernel's
  }
}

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

std::string find_commit(const Path& work_tree, const std::string& revision) {
  if (revision.starts_with('-')) return "";
  const auto ends = ends_of(revision);
  if (!ends) return rev_parse(work_tree, {"--verify", "--quiet", revision + "^{commit}"});
  const ProcessResult base =
      run_process(git(work_tree, {"merge-base", find_commit(work_tree, ends->first),
                                  find_commit(work_tree, ends->second)}));
  return base.ok() ? without_newline(base.out) : "";
}

std::string commit_of(const Path& work_tree, const std::string& revision) {
  std::string commit = find_commit(work_tree, revision);
  if (!commit.empty()) return commit;
  if (const auto ends = ends_of(revision)) {
    for (const std::string& end : {ends->first, ends->second}) commit_of(work_tree, end);
    throw Error("{} and {} have no common ancestor in {}{}", ends->first, ends->second,
                work_tree.string(),
                is_shallow(work_tree) ? fmt::format(": {}", kShallowAdvice) : "");
  }
  throw Error("unknown revision \"{}\" in {}: {}", revision, work_tree.string(),
              advice_for_missing(work_tree, revision));
}

void fetch_commit(const Path& work_tree, const std::string& commit) {
  fetch_one(work_tree, commit);
  for (const auto& [name, pinned] : submodules_at(work_tree, commit)) {
    try {
      fetch_commit(work_tree / name, pinned);
    } catch (const Error&) {
      continue;  // a kernel that needs it will say so
    }
  }
}

std::map<std::string, std::string> submodules_at(const Path& work_tree, const std::string& commit) {
  constexpr std::string_view lead = "160000 commit ";
  std::map<std::string, std::string> pinned;
  for (const std::string& entry : git_words(work_tree, {"ls-tree", "-rz", commit})) {
    if (!entry.starts_with(lead)) continue;
    const size_t tab = entry.find('\t');
    const std::string name = entry.substr(tab + 1);
    if (fs::exists(work_tree / name / ".git"))
      pinned[name] = entry.substr(lead.size(), tab - lead.size());
  }
  return pinned;
}

std::vector<std::string> lineage_of(const Path& work_tree, const std::string& commit) {
  return split(trim(run_tool(git(work_tree, {"rev-list", "--first-parent", commit, "--"}), "git")),
               '\n');
}

bool is_ancestor(const Path& work_tree, const std::string& commit, const std::string& later) {
  return run_process(git(work_tree, {"merge-base", "--is-ancestor", "--", commit, later})).ok();
}

bool is_tracked(const Path& work_tree, const Path& path) {
  return !git_words(work_tree, {"--literal-pathspecs", "ls-files", "-z", "--", path}).empty();
}

}  // namespace kg
