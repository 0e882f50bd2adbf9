#include "run/resolve/resolver.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "run/resolve/elf.hpp"
#include "run/resolve/kind.hpp"
#include "run/resolve/library.hpp"
#include "run/resolve/tool.hpp"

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

// Whether a build failed in the old tree only because what it builds came later.
bool build_is_newer(const KernelSpec& spec, const OldTree& tree, std::string_view failure) {
  for (const char* words : {"No rule to make target", "no makefile found", "unknown target"}) {
    if (failure.find(words) != failure.npos) return true;
  }
  if (fs::is_empty(tree.relocate(spec.folder))) return true;
  return std::ranges::any_of(split(spec.build, ' '), [&](const std::string& word) {
    std::error_code unreadable;
    const Path file = spec.folder / word;
    const bool is_product = word.ends_with(".so") || word.ends_with(".o") || word.ends_with(".a");
    return !is_product && fs::is_regular_file(file, unreadable) && !fs::exists(tree.relocate(file));
  });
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

}  // namespace

struct Resolver::State {
  struct Entry {
    KernelSpec spec;
    Params device;
    ResolvedKernel kernel;
  };

  ResolveOptions options;
  std::list<Entry> resolved;
  std::set<std::tuple<Path, std::string, Variables>> builds_run;
  std::map<std::tuple<Path, Path, std::string>, Revision> revisions;

  ResolvedKernel in_work_tree(const KernelKind& kind, const KernelRequest& request) {
    const KernelSpec& spec = request.spec;
    if (!spec.build.empty() && !builds_run.contains({spec.folder, spec.build, spec.env})) {
      run_build(request);
      builds_run.emplace(spec.folder, spec.build, spec.env);
    }
    try {
      return kind.resolve(request);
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

  ResolvedKernel at_revision(const KernelKind& kind, const KernelRequest& current) {
    const Revision& revision = revision_of(current);
    const OldTree tree(revision, current.spec);
    KernelRequest old = current;
    old.spec = tree.relocate(current.spec);
    old.file = tree.relocate(current.file);
    old.old_tree = &tree;
    fs::create_directories(old.spec.folder);  // the case file may be newer than the kernel
    const std::string absent =
        fmt::format("{} does not exist at {}", old.spelling.target, old.spelling.revision);
    try {
      if (!old.spec.build.empty() && !tree.is_built()) {
        run_build(old);
        tree.mark_built();
      }
    } catch (const Error& failure) {
      if (fs::exists(old.file) || !build_is_newer(current.spec, tree, failure.what())) throw;
      return {.absent = fmt::format("{}, where {}", absent, failure.what())};
    }
    try {
      ResolvedKernel kernel = kind.resolve(old);
      kernel.record.revision = revision.commit;
      kernel.folder = old.spec.folder;
      return kernel;
    } catch (const KernelAbsent&) {
      const bool unbuilt = kind.language == "library" && old.spec.build.empty();
      return {.absent = absent + (unbuilt ? "; a \"build\" command can make it there" : "")};
    }
  }

  ResolvedKernel resolve(const KernelSpec& spec, const Params& device) {
    const Stopwatch watch;
    const Spelling spelling = parse_spelling(spec.text);
    const KernelKind& kind = kind_of(spelling);
    const KernelRequest request{.spec = spec,
                                .spelling = spelling,
                                .file = spec.folder / spelling.target,
                                .device = device,
                                .options = options};
    // A builtin is the same at every revision of the user's project.
    const bool is_old = !spelling.revision.empty() && kind.language != "builtin";
    ResolvedKernel kernel = is_old ? at_revision(kind, request) : in_work_tree(kind, request);
    kernel.record.spec = spec.text;
    if (!kernel.absent.empty()) return kernel;
    kernel.record.language = kind.language;
    kernel.loadable.symbol = spelling.symbol;
    if (!is_old) kernel.folder = spec.folder;
    if (!spec.build.empty()) kernel.compile_ms = watch.milliseconds();
    return kernel;
  }
};

Resolver::Resolver(ResolveOptions options) : state_(new State{std::move(options)}) {}

Resolver::~Resolver() = default;

const ResolvedKernel& Resolver::resolve(const KernelSpec& spec, const Params& device) {
  KernelSpec code = spec;
  code.params.clear();  // they change the call, not what is loaded
  for (const State::Entry& entry : state_->resolved) {
    if (entry.spec == code && entry.device == device) return entry.kernel;
  }
  try {
    state_->resolved.push_back({code, device, state_->resolve(code, device)});
  } catch (const std::runtime_error& failure) {
    throw Error("{}: {}", spec.text, failure.what());
  }
  return state_->resolved.back().kernel;
}

bool needs_cuda(const KernelSpec& spec) {
  try {
    return kind_of(parse_spelling(spec.text)).needs_cuda;
  } catch (const Error&) {
    return false;  // resolving it will say what is wrong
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
                (file.extension() == ".py" ? digest : read_shared_object(file).code_sha256));
  }
  if (!code.empty()) record.sha256 = sha256(join(std::vector(code.begin(), code.end()), "\n"));
}

}  // namespace kg
