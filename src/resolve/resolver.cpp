#include "resolve/resolver.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "resolve/compile.hpp"
#include "resolve/elf.hpp"
#include "resolve/kind.hpp"
#include "resolve/library.hpp"
#include "resolve/paths.hpp"
#include "resolve/python.hpp"
#include "resolve/sanitizer_runtime.hpp"
#include "resolve/tool.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

void run_build(const KernelRequest& request) {
  run_tool({.arguments = {"/bin/sh", "-c", "exec >&2\n" + request.spec.build},
            .env = request.spec.env,
            .folder = request.spec.folder,
            .timeout_s = request.options.compile_timeout_s},
           fmt::format("the build command `{}`", request.spec.build));
}

std::string no_such_file(const Path& file) {
  std::vector<std::string> neighbours;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(file.parent_path(), unreadable)) {
    if (entry.path().extension() == file.extension()) neighbours.push_back(entry.path().filename());
  }
  std::ranges::sort(neighbours);
  const std::string other = nearest(file.filename().native(), neighbours);
  return fmt::format("{} does not exist{}", file.string(),
                     other.empty() ? "" : "; the nearest file there is " + other);
}

// Whether it is a link to a folder that was passed on the way to it.
bool leads_back(const fs::directory_entry& entry) {
  if (!entry.is_symlink() || !entry.is_directory()) return false;
  for (Path above = entry.path(); above.has_relative_path();) {
    above = above.parent_path();
    if (fs::equivalent(above, entry)) return true;
  }
  return false;
}

// An old revision need not have them all.
std::map<Path, std::string> digests_of(const std::vector<Path>& listed, bool are_required) {
  std::map<Path, std::string> digests;
  for (const Path& path : listed) {
    if (fs::is_directory(path)) {
      constexpr auto through_links = fs::directory_options::follow_directory_symlink;
      for (fs::recursive_directory_iterator walk(path, through_links), end; walk != end; ++walk) {
        const Path name = walk->path().filename();
        if (name == ".git" || name == "__pycache__" || leads_back(*walk))
          walk.disable_recursion_pending();
        if (walk->is_regular_file()) digests[*walk] = sha256_of_file(*walk);
      }
    } else if (fs::exists(path)) {
      digests[path] = sha256_of_file(path);
    } else if (are_required) {
      throw Error(R"(in "files", {})", no_such_file(path));
    }
  }
  return digests;
}

// A library that the revision neither holds nor builds would be today's on both sides.
constexpr const char* kPrebuilt =
    R"(this library was not built from that revision; give the kernel a "build" command that makes it inside the repository)";

}  // namespace

struct Resolver::State {
  struct Entry {
    KernelSpec spec;
    Params device;
    ResolvedKernel kernel;
  };
  using Build = std::tuple<Path, std::string, Variables>;

  ResolveOptions options;
  std::list<Entry> resolved;
  std::list<Entry> targets;  // the same without their symbols, since one file may hold many
  std::set<Build> builds_run;
  std::map<std::tuple<Path, Path, std::string>, Revision> revisions;
  std::map<std::tuple<Path, std::string, Build>, OldTree> trees;

  static const ResolvedKernel& find_or_add(std::list<Entry>& entries, const KernelSpec& spec,
                                           const Params& device, const auto& make) {
    for (const Entry& entry : entries) {
      if (entry.spec == spec && entry.device == device) return entry.kernel;
    }
    return entries.emplace_back(Entry{spec, device, make()}).kernel;
  }

  ResolvedKernel build_and_resolve(const KernelKind& kind, const KernelRequest& request) {
    const KernelSpec& spec = request.spec;
    const Stopwatch watch;
    if (!spec.build.empty() && !builds_run.contains({spec.folder, spec.build, spec.env})) {
      run_build(request);
      builds_run.emplace(spec.folder, spec.build, spec.env);
    }
    ResolvedKernel kernel = kind.resolve(request);
    if (!spec.build.empty()) kernel.compile_ms = watch.milliseconds();
    kernel.record.language = kind.language;
    kernel.folder = spec.folder;
    if (request.old_tree != nullptr) request.old_tree->lend_untracked(spec.files);
    kernel.files = digests_of(spec.files, request.old_tree == nullptr);
    kernel.old_tree = request.old_tree;
    return kernel;
  }

  ResolvedKernel in_work_tree(const KernelKind& kind, const KernelRequest& request) {
    try {
      return build_and_resolve(kind, request);
    } catch (const KernelAbsent& absent) {
      throw Error(no_such_file(absent.file));
    }
  }

  // Looked up once, so a branch that moves during the run does not change the original.
  const Revision& revision_of(const KernelRequest& request) {
    const std::string& name = request.spelling.revision;
    const std::tuple key(request.spec.folder, request.file, name);
    if (!revisions.contains(key)) revisions[key] = find_revision(request.spec, request.file, name);
    return revisions[key];
  }

  // Each `build` gets a copy of its own, since two may write the same files.
  OldTree& tree_for(const Revision& revision, const KernelSpec& spec) {
    const Build build = spec.build.empty() ? Build() : Build(spec.folder, spec.build, spec.env);
    return trees.try_emplace({revision.work_tree, revision.commit, build}, revision).first->second;
  }

  ResolvedKernel in_old_tree(const KernelKind& kind, const KernelRequest& current) {
    const Revision& revision = revision_of(current);
    OldTree& tree = tree_for(revision, current.spec);
    KernelRequest old = current;
    old.spec = tree.relocate(current.spec);
    old.file = tree.relocate(current.file);
    old.old_tree = &tree;
    tree.fetch_named_files(old.spec, old.file);
    fs::create_directories(old.spec.folder);  // the case file may be newer than the kernel
    const bool is_library = kind.language == "library";
    try {
      ResolvedKernel kernel = build_and_resolve(kind, old);
      const Path target = real_path(kernel.loadable.target);
      if (is_library && !is_within(target, tree.root()) && !is_system_file(target))
        throw Error(kPrebuilt);
      kernel.record.revision = revision.commit;
      if (!old.spec.files.empty()) {  // which it may open by relative paths
        kernel.loadable.folder = tree.relocate(fs::current_path());
        fs::create_directories(kernel.loadable.folder);
      }
      return kernel;
    } catch (const ToolFailed& failure) {
      tree.fail(failure.what());
    } catch (const KernelAbsent&) {
      if (is_library && old.spec.build.empty()) tree.fail(kPrebuilt);
      return {.absent = fmt::format("{} does not exist at {}", old.spelling.target,
                                    old.spelling.revision)};
    }
  }

  ResolvedKernel resolve(const KernelSpec& spec, const Params& device) {
    const Spelling spelling = parse_spelling(spec.text);
    const KernelKind& kind = kind_of(spelling);
    const KernelRequest request{.spec = spec,
                                .spelling = spelling,
                                .file = spec.folder / spelling.target,
                                .device = device,
                                .options = options};
    // A builtin is the same at every revision of the user's project.
    const bool is_old = !spelling.revision.empty() && kind.language != "builtin";
    KernelSpec target = spec;
    target.text = spelling.target + '\0' + spelling.revision;
    ResolvedKernel kernel = find_or_add(targets, target, device, [&] {
      return is_old ? in_old_tree(kind, request) : in_work_tree(kind, request);
    });
    kernel.record.spec = spec.text;
    kernel.loadable.symbol = spelling.symbol;
    return kernel;
  }
};

Resolver::Resolver(ResolveOptions options) : state_(new State{std::move(options)}) {}

Resolver::~Resolver() = default;

const ResolvedKernel& Resolver::resolve(const KernelSpec& spec, const Params& device) {
  const KernelSpec code = without_params(spec);
  try {
    return State::find_or_add(state_->resolved, code, device,
                              [&] { return state_->resolve(code, device); });
  } catch (const BrokenRevision& failure) {
    throw BrokenRevision("{}: {}", spec.text, failure.what());
  } catch (const std::runtime_error& failure) {
    throw Error("{}: {}", spec.text, failure.what());
  }
}

bool Resolver::preload_sanitizer(const ResolvedKernel& kernel) {
  const Variables& env = kernel.loadable.env;
  if (has_sanitizer_runtime(env)) return false;
  const Path runtime = sanitizer_runtime_of(find_compiler(c_toolchain(), env), env);
  for (State::Entry& entry : state_->resolved) {
    if (&entry.kernel == &kernel) preload_runtime(runtime, entry.kernel.loadable.env);
  }
  return true;
}

bool Resolver::fetch_large_files() {
  bool fetched = false;
  for (auto& tree : state_->trees) fetched |= tree.second.fetch_all_large_files();
  return fetched;
}

std::string_view language_of(const KernelSpec& spec) {
  try {
    return kind_of(parse_spelling(spec.text)).language;
  } catch (const Error&) {
    return "";  // resolving it will say what is wrong
  }
}

void add_loaded_sources(KernelRecord& record, const ResolvedKernel& kernel,
                        const std::vector<std::string>& files) {
  // Names without folders, so that a copy of the same files elsewhere is the same code.
  std::multiset<std::string> code;
  for (const Path file : files) {
    if (!fs::is_regular_file(file)) continue;
    const std::string digest = sha256_of_file(file);
    add_source(record, file, kernel.folder, digest);
    const bool is_entry = file == kernel.loadable.target;
    code.insert((is_entry ? "" : file.filename().string()) +
                (is_python_file(file) ? digest : read_shared_object(file).code_sha256));
  }
  if (!code.empty()) record.sha256 = sha256(join(std::vector(code.begin(), code.end()), "\n"));
  if (kernel.files.empty()) return;
  std::string digests = record.sha256;
  for (const auto& [file, digest] : kernel.files) {
    add_source(record, file, kernel.folder, digest);
    digests += file.filename().string() + digest;
  }
  record.sha256 = sha256(digests);
}

}  // namespace kg
