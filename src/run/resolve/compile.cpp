#include "run/resolve/compile.hpp"

#include <algorithm>
#include <fstream>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "run/resolve/cache.hpp"
#include "run/resolve/dependencies.hpp"
#include "run/resolve/library.hpp"
#include "run/resolve/paths.hpp"
#include "run/resolve/tool.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// The variable may hold a launcher and options too, as in CC="ccache gcc -m64".
Words find_compiler(const Toolchain& toolchain, const Variables& env) {
  const std::string chosen(trim(variable(toolchain.variable, env)));
  for (const std::string& name : chosen.empty() ? toolchain.compilers : Words{chosen}) {
    if (const auto program = find_program(name, env)) return {*program};
  }
  if (chosen.empty()) {
    throw Error("no compiler found: install {} or set ${}", join(toolchain.compilers, " or "),
                toolchain.variable);
  }
  Words words = split(chosen, ' ');
  std::erase(words, "");
  const auto program = find_program(words[0], env);
  if (!program) throw Error("${} names {}, which is not a program", toolchain.variable, words[0]);
  words[0] = *program;
  return words;
}

// What -march=native depends on, for a cache that several machines share.
const std::string& host_processor() {
  static const std::string description = [] {
    std::ifstream cpuinfo("/proc/cpuinfo");
    std::string text;
    for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
      for (const char* key : {"vendor_id", "cpu family", "model", "flags", "Features", "CPU "}) {
        if (line.starts_with(key)) text += line;
      }
    }
    return text;
  }();
  return description;
}

class Compilation {
 public:
  Compilation(const KernelRequest& request, const Toolchain& toolchain)
      : request_(request),
        spec_(request.spec),
        toolchain_(toolchain),
        compiler_(find_compiler(toolchain, spec_.env)),
        inputs_(compiler_[0], request.file) {
    command_ = compiler_ + toolchain.options;
    include_folders_ = {request.file.parent_path()};
    if (const OldTree* old = request.old_tree) {  // __FILE__ must not tell the two sides apart
      command_.push_back(fmt::format("{}-ffile-prefix-map={}={}", toolchain.host_prefix,
                                     old->root().string(), old->work_tree().string()));
    }
    command_.push_back(request.file);
    command_ = command_ + map_flag_paths(spec_.flags, spec_.folder, [&](const Path& path) {
                 if (fs::is_directory(path)) include_folders_.push_back(path);
                 return path;
               });
    for (const Path& folder : spec_.path) {
      command_ = command_ + Words{"-I" + folder.string(), "-L" + folder.string()};
      include_folders_.push_back(folder);
    }
    command_.push_back("-I" + (resource_folder() / "include").string());
  }

  ResolvedKernel resolve() {
    const CacheEntry entry("compiled", key());
    double compile_ms = 0;
    if (!find_cached(entry.folder())) {
      const Stopwatch watch;
      compile(entry.folder());
      compile_ms = watch.milliseconds();
    }
    ResolvedKernel kernel = describe(entry.folder());
    kernel.compile_ms = compile_ms;
    return kernel;
  }

 private:
  Words key() const {
    Words key = command_ + toolchain_.libraries + Words{spec_.folder, host_processor()};
    for (const std::string& word : compiler_) {
      if (const auto program = find_program(word, spec_.env)) {
        key.push_back(fmt::format("{} {} {}", real_path(*program).string(), fs::file_size(*program),
                                  fs::last_write_time(*program).time_since_epoch().count()));
      }
    }
    for (const char* name : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH",
                             "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
      key.push_back(variable(name, spec_.env));
    }
    return key;
  }

  // Named after its inputs, so an edit never changes a library that another run is using.
  Path library_in(const Path& folder) const {
    return folder / (sha256(inputs_.serialize()).substr(0, 32) + ".so");
  }

  bool find_cached(const Path& folder) {
    if (!fs::exists(folder / "inputs")) return false;
    inputs_.deserialize(read_file(folder / "inputs"));
    return fs::exists(library_in(folder)) && inputs_.unchanged();
  }

  std::string run(const Words& arguments) const {
    return run_tool({.arguments = arguments,
                     .env = spec_.env,
                     .folder = spec_.folder,
                     .timeout_s = request_.options.compile_timeout_s},
                    "compiling " + request_.spelling.target);
  }

  void compile(const Path& folder) {
    // A pass of its own, since -MD forgets all but the last of several sources.
    inputs_ = Dependencies(compiler_[0], request_.file);
    inputs_.add_make_rules(run(command_ + Words{"-M", "-w"}), spec_.folder);
    inputs_.add_shadows(include_folders_);
    const Path output = folder / "output";
    Words link = command_ + toolchain_.libraries + Words{"-shared", "-o", output};
    // Without -Bsymbolic-functions, a kernel's own step() or index() would be the C library's.
    for (const char* option : {"--trace", "-Bsymbolic-functions"}) {
      link = link + Words{"-Xlinker", option};
    }
    inputs_.add_linker_trace(run(link), spec_.folder);
    if (!inputs_.unchanged()) throw Error("its sources changed while it was being compiled");
    remove_superseded(folder);
    fs::rename(output, library_in(folder));
    write_file_atomically(folder / "compiler", run(compiler_ + Words{"--version"}));
    write_file_atomically(folder / "inputs", inputs_.serialize());
  }

  // Each edit leaves a library behind. The latest may still be in use by a run under way.
  static void remove_superseded(const Path& folder) {
    std::vector<Path> libraries;
    for (const auto& file : fs::directory_iterator(folder)) {
      if (file.path().extension() == ".so") libraries.push_back(file);
    }
    std::ranges::sort(libraries, std::greater(),
                      [](const Path& file) { return fs::last_write_time(file); });
    constexpr size_t kKept = 16;
    for (size_t i = kKept; i < libraries.size(); ++i) fs::remove(libraries[i]);
  }

  ResolvedKernel describe(const Path& folder) const {
    KernelRecord sources;
    std::vector<Path> library_folders;
    for (const auto& [file, digest] : inputs_.own_files()) {
      if (is_within(file, resource_folder())) continue;
      if (request_.old_tree != nullptr) request_.old_tree->refuse_work_tree_file(file);
      const bool is_shared = file.filename().native().find(".so") != std::string::npos;
      const Path home = file.parent_path();
      // The CUDA Toolkit's stubs and a sysroot's C library are for linking only.
      if (is_shared && home.filename() != "stubs" && !fs::exists(home / "libc.so.6")) {
        library_folders.push_back(home);
      }
      if (!digest.empty()) add_source(sources, file.lexically_normal(), spec_.folder, digest);
    }
    ResolvedKernel kernel =
        library_kernel(library_in(folder), with_library_path(spec_, library_folders));
    kernel.record.sources = std::move(sources.sources);
    kernel.record.compiler = version_line(read_file(folder / "compiler"));
    kernel.record.flags = toolchain_.options + spec_.flags;
    return kernel;
  }

  // The first line with a version number in it; nvcc's comes late.
  static std::string version_line(const std::string& text) {
    for (const std::string& line : split(text, '\n')) {
      if (line.find('.') != line.npos) return line;
    }
    return std::string(trim(text));
  }

  const KernelRequest& request_;
  const KernelSpec& spec_;
  const Toolchain& toolchain_;
  Words compiler_;
  Words command_;  // all but what to make of it
  std::vector<Path> include_folders_;
  Dependencies inputs_;
};

}  // namespace

ResolvedKernel compile_kernel(const KernelRequest& request, const Toolchain& toolchain) {
  if (!fs::exists(request.file)) throw KernelAbsent{request.file};
  return Compilation(request, toolchain).resolve();
}

}  // namespace kg
