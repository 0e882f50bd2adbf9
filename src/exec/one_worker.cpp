#include "exec/one_worker.hpp"

#include <algorithm>
#include <regex>

#include "resolve/cache.hpp"
#include "resolve/elf.hpp"
#include "resolve/library.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

constexpr const char* library_path = "LD_LIBRARY_PATH";

std::vector<Path> library_folders(const Kernel& kernel) {
  return loader_folders(kernel.resolved->loadable.env);
}

// Its own, with the one that holds a compiled kernel.
std::set<Path> loaded_libraries(const Kernel& kernel) {
  std::set<Path> libraries = kernel.loaded->own_libraries();
  if (kernel.record.language != "python") libraries.insert(kernel.resolved->loadable.target);
  return libraries;
}

// Where a library that it asks for by name would be found.
std::set<Path> search_folders(const Kernel& kernel) {
  std::set<Path> folders;
  for (const Path& folder : library_folders(kernel)) folders.insert(real_path(folder));
  for (const Path& library : loaded_libraries(kernel)) {
    for (const Path& folder : run_folders(library)) folders.insert(real_path(folder));
  }
  return folders;
}

// Those that it has loaded, and those that a call may yet find.
std::set<Path> libraries_of(const Kernel& kernel, const Kernel& other) {
  std::set<Path> libraries = kernel.loaded->own_libraries();
  const std::set<Path> common = search_folders(other);
  for (const Path& folder : search_folders(kernel)) {
    if (common.contains(folder)) continue;
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
      if (is_shared_library(entry.path())) libraries.insert(entry.path());
    }
  }
  // This one is opened by its path.
  const Path target = real_path(kernel.resolved->loadable.target);
  std::erase_if(libraries, [&](const Path& library) { return real_path(library) == target; });
  return libraries;
}

// One that the loader would merge, apart from the standard library's; empty if there is none.
std::string common_static(const Kernel& first, const Kernel& second) {
  const auto statics_of = [](const Kernel& kernel, const Kernel& other) {
    std::vector<std::string> names;
    for (const Path& library : loaded_libraries(kernel)) {
      const bool is_linked_by_both = library != kernel.resolved->loadable.target &&
                                     other.loaded->own_libraries().contains(library);
      if (!is_linked_by_both)
        std::ranges::move(read_shared_object(library).unique_objects, std::back_inserter(names));
    }
    return names;
  };
  const std::vector<std::string> theirs = statics_of(second, first);
  static const std::regex standard("_Z[GVZ]*N?K?(St|9__gnu_cxx).*");
  for (const std::string& name : statics_of(first, second)) {
    if (std::ranges::count(theirs, name) > 0 && !std::regex_match(name, standard)) return name;
  }
  return "";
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
    for (const Path& other : others) {
      if (other.filename() != library.filename() || real_path(other) == real_path(library))
        continue;
      return fmt::format("each has its own {}, in {} and {}", library.filename().string(),
                         library.parent_path().string(), other.parent_path().string());
    }
  }
  if (const std::string name = common_static(first, second); !name.empty())
    return fmt::format("both define the static {}, which -fno-gnu-unique would keep apart", name);
  if (defines_torch_ops(first) && defines_torch_ops(second)) return "both define PyTorch ops";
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

// A library that another role has opened in this process would keep its statics for both.
std::string Kernels::target_of(const Kernel& kernel) {
  const std::string& target = kernel.resolved->loadable.target;
  const auto own = std::ranges::find(sharing_card_, &kernel);
  const bool is_taken = own != sharing_card_.end() &&
                        std::any_of(sharing_card_.begin(), own, [&](const Kernel* other) {
                          return other->resolved->loadable.target == target;
                        });
  if (!is_taken || kernel.record.language == "python") return target;
  const auto [copy, is_new] = library_copies_.try_emplace({kernel.role, target});
  if (is_new) {
    copy->second = new_run_folder("copy") / Path(target).filename();
    std::filesystem::copy_file(target, copy->second);
  }
  return copy->second;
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
