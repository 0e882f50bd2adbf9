#include "run/resolve/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/sha256.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

constexpr std::chrono::days kKeptFor{30};

bool make_private(const Path& folder) {
  std::error_code ignored;  // any failure shows below
  fs::create_directories(folder.parent_path(), ignored);
  ::mkdir(folder.c_str(), 0700);
  struct stat link {};
  struct stat status {};
  if (::lstat(folder.c_str(), &link) != 0 || ::stat(folder.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode) || link.st_uid != ::geteuid() || status.st_uid != ::geteuid()) {
    return false;
  }
  if ((status.st_mode & 077) != 0 && ::chmod(folder.c_str(), 0700) != 0) return false;
  return ::access(folder.c_str(), W_OK) == 0;
}

void remove_unused(const Path& section) {
  std::error_code ignored;  // another run may be tidying too
  const auto limit = fs::file_time_type::clock::now() - kKeptFor;
  for (const auto& entry : fs::directory_iterator(section, ignored)) {
    if (entry.last_write_time(ignored) < limit) fs::remove_all(entry.path(), ignored);
  }
}

std::string name_for(std::span<const std::string> key) {
  Sha256 hash;
  for (const std::string& part : key) hash.add(part.c_str(), part.size() + 1);
  return hash.hex().substr(0, 32);
}

}  // namespace

Path cache_folder() {
  static const Path folder = [] {
    Path home = variable("XDG_CACHE_HOME");
    if (home.empty()) home = Path(variable("HOME")) / ".cache";
    const Path usual = fs::absolute(home / "kernelgate");
    const bool named = !variable("XDG_CACHE_HOME").empty() || !variable("HOME").empty();
    if (named && make_private(usual)) return fs::canonical(usual);
    const Path spare = fs::temp_directory_path() / fmt::format("kernelgate-{}", ::geteuid());
    if (make_private(spare)) return fs::canonical(spare);
    throw Error("neither {} nor {} can be a private cache; set XDG_CACHE_HOME to a folder of yours",
                usual.string(), spare.string());
  }();
  return folder;
}

CacheEntry::CacheEntry(const std::string& section, std::span<const std::string> key)
    : folder_(cache_folder() / section / name_for(key)) {
  if (fs::create_directories(folder_)) remove_unused(folder_.parent_path());
  ::utimensat(AT_FDCWD, folder_.c_str(), nullptr, 0);
  const Path lock = folder_ / "lock";
  lock_ = Descriptor(::open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (lock_.get() < 0) throw system_error(lock.string());
  while (::flock(lock_.get(), LOCK_EX) != 0) {
    if (errno != EINTR) throw system_error(lock.string());
  }
}

}  // namespace kg
