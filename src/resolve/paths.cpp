#include "resolve/paths.hpp"

#include <algorithm>
#include <array>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "resolve/cache.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

// Options that a path follows, in the same word or the next.
constexpr std::array<std::string_view, 11> kPathOptions = {
    "-I",       "-L",         "-isystem=",   "-isystem",    "-iquote", "-include",
    "-imacros", "-idirafter", "-Wl,-rpath,", "-Wl,-rpath=", "@"};

size_t option_length(std::string_view flag) {
  const auto* option = std::ranges::find_if(
      kPathOptions, [&](std::string_view known) { return flag.starts_with(known); });
  return option == kPathOptions.end() ? 0 : option->size();
}

}  // namespace

bool is_within(const Path& path, const Path& folder) {
  const Path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

bool is_system_file(const Path& file) {
  constexpr std::array kPrefixes = {"/usr/include/", "/usr/lib/", "/usr/lib64/",
                                    "/lib/",         "/lib64/",   "/usr/local/cuda"};
  return std::ranges::any_of(kPrefixes,
                             [&](const char* prefix) { return file.native().starts_with(prefix); });
}

bool is_shared_library(const Path& file) {
  const std::string name = file.filename();
  return name.ends_with(".so") || name.find(".so.") != name.npos;
}

Path real_path(const Path& path) {
  std::error_code failure;
  const Path real = fs::weakly_canonical(fs::absolute(path), failure);
  return failure ? fs::absolute(path).lexically_normal() : real;
}

std::vector<Path> split_search_path(const std::string& list) {
  std::vector<Path> folders;
  for (const std::string& entry : split(list, ':')) {
    if (!entry.empty()) folders.emplace_back(entry);
  }
  return folders;
}

std::string join_search_path(const std::vector<Path>& folders) {
  std::vector<std::string> entries;
  for (Path folder : folders) {
    if (folder.native().find_first_of(":;") != std::string::npos) {
      const Path link = run_folder() / ("link-" + sha256(folder.string()).substr(0, 16));
      if (!fs::is_symlink(link)) fs::create_directory_symlink(folder, link);
      folder = link;
    }
    if (std::ranges::count(entries, folder.string()) == 0) entries.push_back(folder.string());
  }
  return join(entries, ":");
}

std::vector<std::string> map_flag_paths(const std::vector<std::string>& flags, const Path& folder,
                                        const std::function<Path(const Path&)>& change) {
  std::vector<std::string> mapped = flags;
  bool path_is_due = false;
  for (std::string& flag : mapped) {
    const size_t start = option_length(flag);
    const bool after_option = std::exchange(path_is_due, start == flag.size()) || start > 0;
    if (start == flag.size() || flag[start] == '-') continue;
    // What does not exist here, such as a header for -include, is left for the compiler to find.
    const Path path = folder / flag.substr(start);
    std::error_code unreadable;
    if (after_option ? fs::exists(path, unreadable) : fs::is_regular_file(path, unreadable)) {
      flag = flag.substr(0, start) + change(path).string();
    }
  }
  return mapped;
}

}  // namespace kg
