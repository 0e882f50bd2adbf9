#include "base/memory.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/container.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace kg {

int64_t page_size() {
  static const int64_t size = ::sysconf(_SC_PAGESIZE);
  return size;
}

int64_t available_memory() {
  const int64_t on_machine = kilobyte_field(read_file("/proc/meminfo"), "MemAvailable:");
  return std::min(on_machine, container_memory_left());
}

int64_t kilobyte_field(std::string_view content, std::string_view name) {
  const size_t at = content.find(name);
  if (at == std::string_view::npos) return 0;
  const std::string_view rest = trim(content.substr(at + name.size()));
  int64_t kilobytes = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), kilobytes);
  return kilobytes * 1024;
}

int64_t private_bytes_in(const std::string& statm) {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t shared = 0;
  std::istringstream(statm) >> size >> resident >> shared;
  return (resident - shared) * page_size();
}

std::string format_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return fmt::format("{:.1f} {}", bytes, unit);
  }
  return fmt::format("{:.1f} TiB", bytes / 1024);
}

}  // namespace kg
