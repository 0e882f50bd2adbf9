#include "resolve/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include "base/error.hpp"
#include "base/process.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

constexpr std::chrono::days kKeptFor{30};

// Workers load what is built here, so no other user may enter the folder.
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

// Such as the folders of machines that no longer use this cache.
void remove_unused() {
  std::error_code ignored;  // another run may be tidying too
  const auto limit = fs::file_time_type::clock::now() - kKeptFor;
  for (const auto& section : fs::directory_iterator(cache_folder(), ignored)) {
    for (const auto& entry : fs::directory_iterator(section, ignored)) {
      if (entry.last_write_time(ignored) < limit && !ignored) fs::remove_all(entry.path(), ignored);
    }
  }
}

// The first of this machine's places that no other run holds. The machine's name keeps apart those
// that share a file system, whose locks they may not share.
class RunFolder {
 public:
  RunFolder() {
    std::array<char, 256> machine{};
    ::gethostname(machine.data(), machine.size() - 1);
    for (int number = 1;
         !claim(cache_folder() / "runs" / fmt::format("{}-{}", machine.data(), number));)
      ++number;
    remove_unused();
  }
  RunFolder(const RunFolder&) = delete;
  ~RunFolder() {
    std::error_code left_for_the_next_run;
    fs::remove_all(path_, left_for_the_next_run);
  }

  const Path& path() const { return path_; }
  void hold_across_exec() const { ::fcntl(lock_.get(), F_SETFD, 0); }

 private:
  bool claim(const Path& place) {
    fs::create_directories(place);
    const Path lock = place / "lock";
    lock_ = Descriptor(::open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (lock_.get() < 0) throw system_error(lock.string());
    if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) throw system_error(lock.string());
      return false;
    }
    path_ = place / "run";
    std::error_code stuck;  // a killed run's build may have left what cannot be removed
    fs::remove_all(path_, stuck);
    return fs::create_directory(path_);
  }

  Path path_;
  Descriptor lock_;
};

const RunFolder& this_run() {
  static const RunFolder folder;
  return folder;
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

const Path& run_folder() { return this_run().path(); }

void hold_run_folder_across_exec() { this_run().hold_across_exec(); }

Path new_run_folder(const std::string& purpose) {
  static std::map<std::string, int> made;
  Path folder = run_folder() / fmt::format("{}-{}", purpose, ++made[purpose]);
  fs::create_directory(folder);
  return folder;
}

}  // namespace kg
