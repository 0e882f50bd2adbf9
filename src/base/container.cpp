#include "base/container.hpp"

#include <algorithm>
#include <fstream>
#include <optional>

#include "base/text.hpp"

namespace kg {
namespace {

// What each version of control groups calls things.
struct Names {
  const char* limit;
  const char* usage;
  const char* total;  // starts the lines of memory.stat that include the groups below
};
constexpr Names version_1{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
constexpr Names version_2{"memory.max", "memory.current", ""};

std::optional<int64_t> number_in(const Path& file) {
  int64_t number = 0;
  return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

// Cached files count as usage, but give way to whatever needs the room.
int64_t cached_bytes(const Path& group, const std::string& total) {
  std::ifstream lines(group / "memory.stat");
  int64_t cached = 0;
  std::string name;
  for (int64_t bytes = 0; lines >> name >> bytes;) {
    if (name == total + "active_file" || name == total + "inactive_file") cached += bytes;
  }
  return cached;
}

int64_t left_in(const Path& group, const Names& names) {
  const auto limit = number_in(group / names.limit);
  if (!limit) return INT64_MAX;
  const int64_t used =
      number_in(group / names.usage).value_or(0) - cached_bytes(group, names.total);
  return *limit - std::min(std::max<int64_t>(used, 0), *limit);
}

}  // namespace

int64_t container_memory_left(const Path& root) {
  int64_t least = INT64_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const Path mount = root / "sys/fs/cgroup" / fields[1];
    const Path own = join(std::span(fields).subspan(2), ":");
    for (Path group = own.relative_path();; group = group.parent_path()) {
      least = std::min(least, left_in(mount / group, fields[1].empty() ? version_2 : version_1));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace kg
