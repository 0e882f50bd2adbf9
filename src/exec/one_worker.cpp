#include "exec/one_worker.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

constexpr const char* library_path = "LD_LIBRARY_PATH";

std::vector<Path> library_folders(const Kernel& kernel) {
  return split_search_path(variable(library_path, kernel.resolved->loadable.env));
}

// Those that it has loaded, and those that a call may yet find by name.
std::set<Path> libraries_of(const Kernel& kernel, const Kernel& other) {
  std::set<Path> libraries = kernel.loaded->own_libraries();
  const std::vector<Path> common = library_folders(other);
  for (const Path& folder : library_folders(kernel)) {
    if (std::ranges::count(common, folder) > 0) continue;
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
      if (is_shared_library(entry.path())) libraries.insert(entry.path());
    }
  }
  libraries.erase(kernel.resolved->loadable.target);  // which is opened by its path
  return libraries;
}

// Whether it would, in the other's process. Search paths are joined, or followed into an old tree.
bool sees_own_variables(const Kernel& kernel, const Kernel& other) {
  return std::ranges::all_of(kernel.spec.env, [&](const auto& given) {
    const auto& [name, value] = given;
    if (name == "PYTHONPATH") return value == variable(name, other.spec.env);
    return name == library_path || variable(name, kernel.resolved->loadable.env) ==
                                       variable(name, other.resolved->loadable.env);
  });
}

// PyTorch has one table of ops, where a later definition replaces an earlier one.
bool defines_torch_ops(const Kernel& kernel) {
  return std::ranges::any_of(kernel.record.sources, [&](const auto& source) {
    if (!source.first.ends_with(".py")) return false;
    const std::string text = read_file(kernel.resolved->folder / source.first);
    return std::ranges::any_of(std::array{"torch.library", "custom_op", "triton_op"},
                               [&](const char* word) { return text.find(word) != text.npos; });
  });
}

}  // namespace

std::string why_apart(const Kernel& first, const Kernel& second) {
  const Loadable& ours = first.resolved->loadable;
  const Loadable& theirs = second.resolved->loadable;
  if (!sees_own_variables(second, first) || !sees_own_variables(first, second))
    return R"(their "env" differs)";
  if (first.resolved->old_tree != nullptr && second.resolved->old_tree != nullptr &&
      variable("PYTHONPATH", ours.env) != variable("PYTHONPATH", theirs.env))
    return "each revision has its own PYTHONPATH";
  if (ours.folder != theirs.folder) return R"(each finds its "files" from a folder of its own)";
  const std::set<Path> others = libraries_of(second, first);
  for (const Path& library : libraries_of(first, second)) {
    if (std::ranges::any_of(others, [&](const Path& other) {
          return other.filename() == library.filename() && real_path(other) != real_path(library);
        }))
      return fmt::format("each has its own {}", library.filename().string());
  }
  const bool shares_modules = ours.command == theirs.command && ours.target == theirs.target;
  if (!shares_modules && defines_torch_ops(first) && defines_torch_ops(second))
    return "both define PyTorch ops";
  return "";
}

Loadable loadable_for_all(Loadable first, std::span<const Kernel* const> kernels) {
  std::vector<Path> folders;
  for (const Kernel* kernel : kernels) {
    // Those that all have inherited end up last.
    for (const Path& folder : library_folders(*kernel)) {
      std::erase(folders, folder);
      folders.push_back(folder);
    }
  }
  if (!folders.empty()) first.env[library_path] = join_search_path(folders);
  return first;
}

std::string Kernels::share_card(std::vector<const Kernel*> kernels) {
  std::erase_if(kernels, [&](const Kernel* kernel) {
    return !kernel->absent.empty() || !probe(kernel->runs_on()).admits_one_process();
  });
  // The first starts the worker. Only a Python worker can hold both kinds, and only today's search
  // paths lead to both trees.
  std::ranges::stable_sort(kernels, {}, [](const Kernel* kernel) {
    return std::pair(kernel->record.language != "python", kernel->resolved->old_tree != nullptr);
  });
  for (auto first = kernels.begin(); first != kernels.end(); ++first) {
    for (const Kernel* second : std::span(first + 1, kernels.end())) {
      const std::string why = why_apart(**first, *second);
      if (why.empty()) continue;
      return fmt::format(
          "the card admits one process, which the {} and the {} cannot share, as {}; NVIDIA's MPS "
          "would admit both",
          (*first)->role, second->role, why);
    }
  }
  if (!kernels.empty() && kernels != sharing_card_) shared_->devices.vacate();
  sharing_card_ = std::move(kernels);
  return "";
}

}  // namespace kg
