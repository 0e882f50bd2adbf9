#include "base/memory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

// The least memory limit on this process's control group or any above it.
int64_t container_limit() {
  int64_t least = INT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    for (Path group = Path(fields[2]).relative_path();; group = group.parent_path()) {
      int64_t limit = 0;
      if (std::ifstream(Path("/sys/fs/cgroup") / fields[1] / group / file) >> limit)
        least = std::min(least, limit);
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace

int64_t page_size() {
  static const int64_t size = ::sysconf(_SC_PAGESIZE);
  return size;
}

int64_t available_memory() {
  static const int64_t limit = container_limit();
  return std::min(limit, kilobyte_field(read_file("/proc/meminfo"), "MemAvailable:"));
}

int64_t kilobyte_field(std::string_view content, std::string_view name) {
  const size_t at = content.find(name);
  if (at == std::string_view::npos) return 0;
  const std::string_view rest = trim(content.substr(at + name.size()));
  int64_t kilobytes = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), kilobytes);
  return kilobytes * 1024;
}

std::string format_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if ((bytes /= 1024) < 1024) return fmt::format("{:.1f} {}", bytes, unit);
  }
  return fmt::format("{:.1f} TiB", bytes / 1024);
}

}  // namespace kg
