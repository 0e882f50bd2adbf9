// Identifies the content of a file or a package cheaply, so that --resume can tell whether the code
// behind a result has changed.
#pragma once

#include <chrono>
#include <string>

#include "base/files.hpp"
#include "model/report.hpp"

namespace kg {

struct Fingerprint {
  // A SHA-256, a large library's build id and size, or `absent_fingerprint`.
  std::string text;
  std::chrono::system_clock::time_point changed_at;
};

// Of a file as it is now. A folder's covers the Python files and the libraries below it, as they
// were when this run first asked. That of FOLDER/*.so or FOLDER/*.py covers only which names exist.
Fingerprint fingerprint_of(const Path& path);

// Of this program, its workers and its shipped kernels.
std::string fingerprint_of_kernelgate();

}  // namespace kg
