#include "resolve/fingerprint.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>

#include "base/sha256.hpp"
#include "resolve/elf.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

// A framework's libraries are gigabytes.
constexpr off_t largest_always_hashed = off_t{1} << 20;

std::chrono::system_clock::time_point change_time(const struct stat& status) {
  return std::chrono::system_clock::from_time_t(status.st_ctim.tv_sec) +
         std::chrono::nanoseconds(status.st_ctim.tv_nsec);
}

std::string text_of_file(const Path& file, off_t size) {
  const std::string id = size > largest_always_hashed ? build_id_of(file) : "";
  return id.empty() ? sha256_of_file(file) : fmt::format("build id {}, {} bytes", id, size);
}

Fingerprint of_folder(const Path& folder) {
  std::set<Path> files;
  std::error_code unreadable;
  for (fs::recursive_directory_iterator
           walk(folder, fs::directory_options::skip_permission_denied, unreadable),
       end;
       walk != end; walk.increment(unreadable)) {
    if (walk->path().extension() == ".py" || is_shared_library(walk->path())) files.insert(*walk);
  }
  std::string listing;
  Fingerprint whole;
  for (const Path& file : files) {
    const Fingerprint one = fingerprint_of(file);
    listing += file.native().substr(folder.native().size()) + '\0' + one.text + '\0';
    whole.changed_at = std::max(whole.changed_at, one.changed_at);
  }
  whole.text = sha256(listing);
  return whole;
}

Fingerprint of_names(const Path& pattern) {
  std::set<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(pattern.parent_path(), unreadable)) {
    const Path name = entry.path().filename();
    if (is_shared_library(pattern) ? is_shared_library(name) : name.extension() == ".py")
      names.insert(name);
  }
  if (names.empty()) return {std::string(absent_fingerprint)};
  return {sha256(fmt::to_string(fmt::join(names, "/")))};
}

}  // namespace

Fingerprint fingerprint_of(const Path& path) {
  if (path.stem() == "*") return of_names(path);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || ::access(path.c_str(), R_OK) != 0 ||
      !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
    return {std::string(absent_fingerprint)};
  static std::map<std::string, Fingerprint> known;
  static std::recursive_mutex mutex;
  const std::lock_guard lock(mutex);
  Fingerprint& print = known[path];
  if (S_ISDIR(status.st_mode)) {
    if (print.text.empty()) print = of_folder(path);
  } else if (print.changed_at != change_time(status)) {
    print = {text_of_file(path, status.st_size), change_time(status)};
  }
  return print;
}

std::string fingerprint_of_kernelgate() {
  std::string parts;
  for (const Path& part :
       {Path("/proc/self/exe"), resource_folder() / "kernelgate-worker", resource_folder()})
    parts += fingerprint_of(part).text;
  return sha256(parts);
}

}  // namespace kg
