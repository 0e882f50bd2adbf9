#include "resolve/library.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "device/open.hpp"
#include "resolve/elf.hpp"
#include "resolve/paths.hpp"
#include "resolve/sanitizer_runtime.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

std::optional<Path> find_in(const std::vector<Path>& folders, const std::string& name) {
  for (const Path& folder : folders) {
    std::error_code unreadable;
    if (fs::is_regular_file(folder / name, unreadable)) return folder / name;
  }
  return std::nullopt;
}

Path with_origin(const std::string& entry, const Path& library) {
  for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
    if (entry.starts_with(origin)) return library.parent_path() += entry.substr(origin.size());
  }
  return entry;
}

std::vector<Path> folders_in(const std::string& run_path, const Path& library) {
  std::vector<Path> folders = split_search_path(run_path);
  for (Path& entry : folders) entry = with_origin(entry, library);
  return folders;
}

// A library, and those of the user's that it needs.
struct Code {
  std::string digests;
  std::set<Path> seen;
  bool calls_sanitizer = false;
  std::string sanitizer_runtime;  // Clang leaves it for the program to name

  void add(const Path& library, const Variables& env) {
    if (!seen.insert(real_path(library)).second) return;
    const SharedObject object = read_shared_object(library);
    digests += object.code_sha256;
    calls_sanitizer |= object.calls_address_sanitizer;
    std::vector<Path> folders = loader_folders(env);
    std::ranges::move(folders_in(object.run_path, library), std::back_inserter(folders));
    folders.push_back(fs::current_path());  // for a library that is needed by its path
    for (const std::string& name : object.needed) {
      const auto found = find_in(folders, name);
      if (is_sanitizer_runtime(name) && (found || name.starts_with("libasan")))
        sanitizer_runtime = found.value_or(name);
      if (found && !is_system_file(*found)) {
        add(*found, env);
      } else {
        digests += name;
      }
    }
  }
};

// Where the loader's own index has a library of this name.
std::optional<Path> find_installed(const std::string& name) {
  const auto ldconfig = find_program("ldconfig", {{"PATH", "/sbin:/usr/sbin:/usr/bin"}});
  if (!ldconfig) return std::nullopt;
  const std::string index = run_process({.arguments = {*ldconfig, "-p"}}).out;
  const size_t arrow = index.find("=> ", index.find("\t" + name + " ("));
  if (arrow == index.npos) return std::nullopt;
  return index.substr(arrow + 3, index.find('\n', arrow) - arrow - 3);
}

Path find_library(const KernelRequest& request, const Variables& env) {
  if (fs::exists(request.file)) return request.file;
  const std::string& name = request.spelling.target;
  if (name.find('/') == name.npos) {
    if (const auto found = find_in(loader_folders(env), name)) return fs::absolute(*found);
    if (const auto found = find_installed(name)) return *found;
  }
  throw KernelAbsent{request.file};
}

}  // namespace

std::vector<Path> loader_folders(const Variables& env) {
  return split_search_path(variable("LD_LIBRARY_PATH", env));
}

Variables with_library_path(const KernelSpec& spec, const std::vector<Path>& more) {
  std::vector<Path> folders = spec.path;
  folders.insert(folders.end(), more.begin(), more.end());
  Variables env = spec.env;
  if (folders.empty()) return env;
  for (const Path& folder : loader_folders(env)) folders.push_back(folder);
  env["LD_LIBRARY_PATH"] = join_search_path(folders);
  return env;
}

std::vector<Path> run_folders(const Path& library) {
  return folders_in(read_shared_object(library).run_path, library);
}

ResolvedKernel library_kernel(const Path& library, Variables env,
                              const std::vector<std::string>& compiler) {
  Code code;
  code.add(library, env);
  if (!code.sanitizer_runtime.empty()) {
    preload_runtime(code.sanitizer_runtime, env);
  } else if (code.calls_sanitizer && !has_sanitizer_runtime(env)) {
    preload_runtime(sanitizer_runtime_of(compiler, env), env);
  }
  return {.loadable = {.env = env, .target = library}, .record = {.sha256 = sha256(code.digests)}};
}

void add_source(KernelRecord& record, const Path& file, const Path& folder, std::string digest) {
  const Path relative = file.lexically_proximate(folder);
  const bool shorter = relative.native().size() < file.native().size();
  record.sources[shorter ? relative : file] = std::move(digest);
}

ResolvedKernel resolve_library(const KernelRequest& request) {
  const Variables env = with_library_path(request.spec);
  const Path library = find_library(request, env);
  ResolvedKernel kernel = library_kernel(library, env, {"clang"});
  add_source(kernel.record, library, request.spec.folder, sha256_of_file(library));
  return kernel;
}

ResolvedKernel resolve_builtin(const KernelRequest& request) {
  const Path library = request.on_cuda() ? cuda_back_end().replace_filename("builtins_cuda.so")
                                         : resource_folder() / "builtins.so";
  if (!fs::exists(library)) throw Error("this build of kernelgate has no {}", library.string());
  static std::map<Path, std::string> digests;
  if (!digests.contains(library)) digests[library] = sha256_of_file(library);
  return {.loadable = {.env = request.spec.env, .target = library},
          .record = {.sha256 = digests[library]}};
}

}  // namespace kg
