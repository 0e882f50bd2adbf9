#include "resolve/compile.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "resolve/cache.hpp"
#include "resolve/compiler_inputs.hpp"
#include "resolve/library.hpp"
#include "resolve/paths.hpp"
#include "resolve/tool.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

bool is_compiler_cache(const std::string& word, const Variables& env) {
  const auto program = find_program(word, env);
  const Path name = program ? real_path(*program).filename() : Path();
  return name == "ccache" || name == "sccache";
}

// These would send the list of headers elsewhere.
bool writes_dependencies(const std::string& flag) {
  return flag == "-MD" || flag == "-MMD" || flag.starts_with("-Wp,-M");
}

class Compilation {
 public:
  Compilation(const KernelRequest& request, const Toolchain& toolchain)
      : request_(request),
        spec_(request.spec),
        toolchain_(toolchain),
        compiler_(find_compiler(toolchain, spec_.env)),
        options_(toolchain.options),
        inputs_(request.file, spec_.folder) {
    // Line tables, for backtraces. They change no code.
    options_.push_back(toolchain.host_prefix + "-g1");
    for (const std::string& flag : request.options.debug_flags)
      options_.push_back(toolchain.host_prefix + flag);
    // Clang leaves a sanitizer's functions for the program to define.
    if (std::ranges::any_of(spec_.flags,
                            [](auto& flag) { return flag.starts_with("-fsanitize="); }))
      std::erase(options_, "-Wl,-z,defs");
    // __FILE__ must not tell the two sides apart, unless it may lead the kernel to its `files`.
    if (const OldTree* old = request.old_tree; old != nullptr && spec_.files.empty()) {
      options_.push_back(fmt::format("{}-ffile-prefix-map={}={}", toolchain.host_prefix,
                                     old->root().string(), old->work_tree().string()));
    }
    flags_ = map_flag_paths(spec_.flags, spec_.folder, [&](const Path& path) {
      if (fs::is_regular_file(path)) named_files_.push_back(path);
      return path;
    });
    for (const Path& folder : spec_.path)
      flags_ = flags_ + Words{"-I" + folder.string(), "-L" + folder.string()};
    flags_.push_back("-I" + (resource_folder() / "include").string());
  }

  ResolvedKernel resolve() {
    const Stopwatch watch;
    const Path library = new_run_folder("compiled") / "kernel.so";
    link(is_worth_an_object() ? compile_object(library.parent_path()) : request_.file, library);
    list_headers();
    ResolvedKernel kernel = describe(library);
    kernel.compile_ms = watch.milliseconds();
    return kernel;
  }

 private:
  Words command_for(const Path& input) const {
    return compiler_ + options_ + Words{input} + flags_;
  }

  std::string run(const Words& arguments) const {
    Variables env = spec_.env;
    // A compiler cache's shortcuts miss a new header that hides an old one.
    env.insert({{"CCACHE_NODIRECT", "1"}, {"CCACHE_NODEPEND", "1"}, {"SCCACHE_DIRECT", "false"}});
    return run_tool({.arguments = arguments,
                     .env = env,
                     .folder = spec_.folder,
                     .timeout_s = request_.options.compile_timeout_s},
                    "compiling " + request_.spelling.target);
  }

  // A compiler cache keeps only the object of a single source.
  bool is_worth_an_object() const {
    const auto is_cache = [&](const std::string& word) {
      return is_compiler_cache(word, spec_.env);
    };
    const auto is_input = [&](const std::string& flag) {
      return flag.starts_with('@') || std::ranges::count(named_files_, Path(flag)) > 0;
    };
    return std::ranges::any_of(compiler_, is_cache) && std::ranges::none_of(flags_, is_input);
  }

  // Each of two steps gets the other's flags too, which clang would warn of.
  Words quiet() const { return {toolchain_.host_prefix + "-Wno-unused-command-line-argument"}; }

  Path compile_object(const Path& folder) const {
    Path object = folder / "kernel.o";
    run(command_for(request_.file) + quiet() + Words{"-c", "-o", object});
    return object;
  }

  void link(const Path& input, const Path& library) {
    Words command = command_for(input) + toolchain_.libraries + Words{"-shared", "-o", library};
    if (input != request_.file) command = command + quiet();
    // Without -Bsymbolic-functions, a kernel's own step() or index() would be the C library's.
    for (const char* option : {"--trace", "-Bsymbolic-functions"})
      command = command + Words{"-Xlinker", option};
    inputs_.add_linker_trace(run(command));
  }

  // A pass of its own, since -MD forgets all but the last of several sources.
  void list_headers() {
    Words command = command_for(request_.file) + Words{"-M", "-w", "-MF", "/dev/stdout"};
    std::erase_if(command, writes_dependencies);
    inputs_.add_make_rules(run(command));
  }

  ResolvedKernel describe(const Path& library) const {
    KernelRecord sources;
    std::vector<Path> library_folders;
    std::set<Path> files = inputs_.own_files(compiler_[0]);
    files.insert(named_files_.begin(), named_files_.end());
    for (const Path& file : files) {
      if (is_within(file, resource_folder()) || is_within(file, library.parent_path())) continue;
      if (request_.old_tree != nullptr) request_.old_tree->refuse_work_tree_file(file);
      const Path home = file.parent_path();
      // The CUDA Toolkit's stubs and a sysroot's C library are for linking only.
      if (is_shared_library(file) && home.filename() != "stubs" && !fs::exists(home / "libc.so.6"))
        library_folders.push_back(home);
      constexpr uintmax_t largest_listed = 16 << 20;
      if (fs::file_size(file) <= largest_listed)
        add_source(sources, file.lexically_normal(), spec_.folder, sha256_of_file(file));
    }
    ResolvedKernel kernel =
        library_kernel(library, with_library_path(spec_, library_folders), compiler_);
    kernel.record.sources = std::move(sources.sources);
    kernel.record.compiler = version_line(run(compiler_ + Words{"--version"}));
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
  Words options_;  // before the source
  Words flags_;    // after it
  std::vector<Path> named_files_;
  CompilerInputs inputs_;
};

}  // namespace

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

ResolvedKernel compile_kernel(const KernelRequest& request, const Toolchain& toolchain) {
  if (!fs::exists(request.file)) throw KernelAbsent{request.file};
  return Compilation(request, toolchain).resolve();
}

}  // namespace kg
