#include "base/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

Descriptor open_file(const Path& path, int flags, const Path& label) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (file.get() < 0) throw system_error(label.string());
  return file;
}

// As far as the file system, and our own rights, allow.
void keep_access_rights(const Path& old, const Descriptor& replacement) {
  struct stat status {};
  if (::stat(old.c_str(), &status) != 0) return;
  const bool is_given = ::fchown(replacement.get(), status.st_uid, status.st_gid) == 0 ||
                        ::fchown(replacement.get(), -1, status.st_gid) == 0;
  // Our own group must not gain what only the old one had.
  const mode_t for_others = (status.st_mode & S_IRWXO) << 3;
  ::fchmod(replacement.get(), status.st_mode & (is_given ? 0777 : 0707 | for_others));
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Descriptor shared_memory(const char* name, size_t bytes) {
  Descriptor file(::memfd_create(name, MFD_CLOEXEC));
  if (file.get() < 0 || ::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0)
    throw system_error("cannot create shared memory");
  return file;
}

ProcFile::ProcFile(const Path& path) : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

std::string ProcFile::read() const {
  std::array<char, 4096> text;
  const ssize_t count = ::pread(file_.get(), text.data(), text.size(), 0);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

std::string read_file(const Path& path, size_t limit) {
  const Descriptor file = open_file(path, O_RDONLY, path);
  const auto check_size = [&](size_t size) {
    if (size > limit) throw Error("{}: larger than the limit of {} bytes", path.string(), limit);
  };
  std::string content;
  std::error_code not_regular;
  if (const auto size = fs::file_size(path, not_regular); !not_regular) {
    check_size(size);
    content.reserve(size);
  }
  std::array<char, 65536> block;
  for (;;) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_error(path.string());
    content.append(block.data(), static_cast<size_t>(count));
    check_size(content.size());
  }
}

std::vector<Path> files_below(const Path& folder,
                              std::initializer_list<std::string_view> extensions) {
  std::error_code problem;
  const std::filesystem::recursive_directory_iterator walk(folder, problem);
  if (problem) throw Error("{}: {}", folder.string(), problem.message());
  std::vector<Path> files;
  for (const std::filesystem::directory_entry& entry : walk) {
    const std::string extension = lowercase(entry.path().extension().native());
    if (entry.is_regular_file() && std::ranges::count(extensions, extension) > 0)
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void write_all(int fd, std::string_view content, const Path& path) {
  while (!content.empty()) {
    const ssize_t count = ::write(fd, content.data(), content.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_error(path.string());
    content.remove_prefix(static_cast<size_t>(count));
  }
}

void write_file_atomically(const Path& path, std::string_view content) {
  std::error_code ignored;  // a failure here shows when the file is opened
  const bool exists = fs::exists(path, ignored);
  if (exists && !fs::is_regular_file(path, ignored)) {
    write_all(open_file(path, O_WRONLY, path).get(), content, path);
    return;
  }
  const Path target = exists ? fs::canonical(path) : path;  // through a link, not over it
  fs::create_directories(target.parent_path(), ignored);
  const Path temporary = fmt::format("{}.{}.tmp", target.string(), ::getpid());
  try {
    const Descriptor file = open_file(temporary, O_WRONLY | O_CREAT | O_TRUNC, path);
    if (exists) keep_access_rights(target, file);
    write_all(file.get(), content, path);
    if (::fsync(file.get()) != 0 || ::rename(temporary.c_str(), target.c_str()) != 0) {
      throw system_error(path.string());
    }
  } catch (const Error&) {
    fs::remove(temporary, ignored);
    throw;
  }
}

Path resource_folder() {
  static const Path folder = []() -> Path {
    if (const char* given = std::getenv(resource_folder_variable)) return given;
    const Path home = fs::read_symlink("/proc/self/exe").parent_path();
    for (const Path& root : {home, home.parent_path()}) {  // a build tree, then an installation
      if (fs::exists(root / "lib/kernelgate/include")) return root / "lib/kernelgate";
    }
    throw Error("lib/kernelgate is missing from {} and from the folder above it", home.string());
  }();
  return folder;
}

}  // namespace kg
