#include "resolve/python.hpp"

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "resolve/kind.hpp"
#include "resolve/library.hpp"

namespace kg {
namespace fs = std::filesystem;

Path find_interpreter(const std::string& chosen, const Variables& env) {
  if (!chosen.empty()) {
    for (const std::string& name : {chosen, chosen + "/bin/python"}) {
      if (const auto program = find_program(name)) return *program;
    }
    throw Error("--python: {} is neither a program nor an environment's folder", chosen);
  }
  std::vector<std::string> names = {"python3", "python"};
  if (const std::string active = variable("VIRTUAL_ENV", env); !active.empty()) {
    names.insert(names.begin(), active + "/bin/python");
  }
  for (const std::string& name : names) {
    if (const auto program = find_program(name, env)) return *program;
  }
  throw Error("no Python found: activate an environment, or name an interpreter with --python");
}

bool is_python_file(const Path& file) {
  return file.extension() == ".py" || file.extension() == ".pkl" || file.extension() == ".json";
}

ResolvedKernel resolve_python(const KernelRequest& request) {
  const KernelSpec& spec = request.spec;
  const bool is_file = is_python_file(request.spelling.target);
  if (is_file && !fs::exists(request.file)) throw KernelAbsent{request.file};

  ResolvedKernel kernel;
  kernel.loadable.target = is_file ? request.file.string() : request.spelling.target;
  kernel.loadable.env = with_library_path(spec);
  kernel.loadable.fork_server = 1;
  const Path interpreter = find_interpreter(request.options.python, spec.env);
  auto& command = kernel.loadable.command;
  command = {interpreter, resource_folder() / "python/serve.py",
             "--folder=" + spec.folder.string()};
  for (const Path& folder : spec.path) command.push_back("--path=" + folder.string());
  if (!spec.framework.empty()) command.push_back("--framework=" + spec.framework);
  if (!spec.adapter.empty()) command.push_back("--adapter=" + spec.adapter);
  if (request.on_cuda()) command.emplace_back("--cuda");
  if (request.old_tree != nullptr) {
    command.push_back("--work-tree=" + request.old_tree->work_tree().string());
    command.push_back("--old-tree=" + request.old_tree->root().string());
  }
  kernel.record.compiler = interpreter;
  // Until a worker has said what the kernel imports.
  kernel.record.sha256 = is_file ? sha256_of_file(request.file) : sha256(request.spelling.target);
  return kernel;
}

}  // namespace kg
