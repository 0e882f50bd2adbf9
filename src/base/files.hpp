// Reads and writes files with errors that name the path, and finds the folder of installed
// resources.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kg {

using Path = std::filesystem::path;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }

 private:
  int fd_;
};

// A file of zeros that exists only in memory, for processes to share. Throws Error.
Descriptor shared_memory(const char* name, size_t bytes);

// A small file of /proc that stays open, since opening it costs several times as much as reading
// it.
class ProcFile {
 public:
  ProcFile() = default;
  explicit ProcFile(const Path& path);

  // What it holds now. Empty if it cannot be read, as when its process has gone.
  std::string read() const;

 private:
  Descriptor file_;
};

// Throws Error, naming the file, when it cannot be read or holds more than `limit` bytes.
std::string read_file(const Path& path, size_t limit = size_t{1} << 32);

// Those with one of these extensions in any letter case, by name. Throws Error if it is no folder.
std::vector<Path> files_below(const Path& folder,
                              std::initializer_list<std::string_view> extensions);

// Throws Error naming `path`, which is only a label here.
void write_all(int fd, std::string_view content, const Path& path);

// Readers see the old content or the new, never a part. Creates missing folders, and keeps
// the mode of a file that it replaces. A device or a pipe is written directly.
void write_file_atomically(const Path& path, std::string_view content);

// The folder that holds the worker, the builtins, include/ and python/.
Path resource_folder();
// Names that folder for workers, which may be another program such as Python.
constexpr const char* resource_folder_variable = "KERNELGATE_RESOURCES";

}  // namespace kg
