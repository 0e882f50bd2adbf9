#include "commands/environment.hpp"

#include <hwy/targets.h>
#include <sys/utsname.h>

#include <array>
#include <ctime>
#include <fstream>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "resolve/fingerprint.hpp"

namespace kg {
namespace {

// The value on the first line like `key: value` or `key="value"`.
std::string field_of(const char* file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key)) continue;
    std::erase(line, '"');
    return std::string(trim(std::string_view(line).substr(line.find_first_of(":=") + 1)));
  }
  return "unknown";
}

void add_revision(const Path& folder, Params& facts) {
  if (!find_program("git")) return;
  const ProcessResult status =
      run_process({.arguments = {"git", "--no-optional-locks", "status", "--porcelain=v2",
                                 "--branch", "--untracked-files=no"},
                   .folder = folder,
                   .timeout_s = 10});
  constexpr std::string_view commit_line = "# branch.oid ";
  if (!status.ok() || !status.out.starts_with(commit_line) || status.out[commit_line.size()] == '(')
    return;
  const std::vector<std::string> lines = split(trim(status.out), '\n');
  facts["git_revision"] = lines.front().substr(commit_line.size());
  facts["git_dirty"] = !lines.back().starts_with('#');
}

}  // namespace

Params describe_environment(const Path& folder) {
  utsname system{};
  ::uname(&system);
  const int64_t vector_targets = hwy::SupportedTargets();
  Params facts{
      {"kernelgate", std::string(KERNELGATE_VERSION)},
      {"kernelgate_sha256", fingerprint_of_kernelgate()},
      {"compiler", std::string(KERNELGATE_COMPILER)},
      {"compiler_flags", std::string(trim(KERNELGATE_FLAGS))},
      {"cpu", field_of("/proc/cpuinfo", "model name")},
      {"architecture", std::string(system.machine)},
      {"vector_instructions", std::string(hwy::TargetName(vector_targets & -vector_targets))},
      {"cores", int64_t{available_cores()}},
      {"memory_bytes", kilobyte_field(read_file("/proc/meminfo"), "MemTotal:")},
      {"os", field_of("/etc/os-release", "PRETTY_NAME")},
      {"os_kernel", fmt::format("{} {}", system.sysname, system.release)},
  };
  add_revision(folder, facts);
  return facts;
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", ::gmtime_r(&now, &parts));
  return text.data();
}

}  // namespace kg
