#include "run/resolve/dependencies.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "run/resolve/paths.hpp"

namespace kg {
namespace {

constexpr std::string_view kAbsent = "absent";
constexpr std::string_view kStampMark = "stamp ";
constexpr off_t kLargestHashed = off_t{16} << 20;

// The words of rules for make, with their escapes undone.
std::vector<std::string> make_words(std::string_view rules) {
  std::vector<std::string> words(1);
  for (size_t i = 0; i < rules.size(); ++i) {
    const std::string_view pair = rules.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "\\:" || pair == "$$") {
      words.back() += rules[++i];
    } else if (pair == "\\\n" || rules[i] == ' ' || rules[i] == '\n' || rules[i] == '\t') {
      if (!words.back().empty()) words.emplace_back();
    } else {
      words.back() += rules[i];
    }
  }
  return words;
}

bool is_file(const Path& path) {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(path, unreadable);
}

}  // namespace

Dependencies::Dependencies(const Path& compiler, Path source) : source_(std::move(source)) {
  const Path bin = real_path(compiler).parent_path();
  if (bin.filename() == "bin") toolchain_ = toolchain_at(bin.parent_path());
}

void Dependencies::add_make_rules(std::string_view rules, const Path& folder) {
  for (const std::string& word : make_words(rules)) {
    if (is_file(folder / word)) add(folder / word);  // a rule's target is none
  }
}

// Linkers write "FILE", "trace: FILE" or "ARCHIVE(MEMBER)".
void Dependencies::add_linker_trace(std::string_view trace, const Path& folder) {
  for (std::string line : split(trace, '\n')) {
    if (line.starts_with("trace: ")) line.erase(0, line.find(' ') + 1);
    if (line.ends_with(')')) line = line.substr(0, line.rfind('('));
    if (is_file(folder / line)) add(folder / line);
  }
}

void Dependencies::add_shadows(const std::vector<Path>& include_folders) {
  for (const auto& [file, digest] : own_files()) {
    for (const Path& home : include_folders) {
      if (!is_within(file, home)) continue;
      for (const Path& other : include_folders) {
        const Path shadow = other / file.lexically_relative(home);
        if (!is_file(shadow)) add(shadow);
      }
    }
  }
}

bool Dependencies::unchanged() const {
  return std::ranges::all_of(
      files_, [&](const auto& entry) { return fingerprint(entry.first) == entry.second; });
}

std::map<Path, std::string> Dependencies::own_files() const {
  const std::set<Path> toolchains = toolchains_that_ran();
  std::map<Path, std::string> own;
  for (const auto& [file, print] : files_) {
    const Path plain = file.lexically_normal();
    const auto holds_it = [&](const Path& prefix) { return is_within(plain, prefix); };
    if (print == kAbsent || !is_own(file) || std::ranges::any_of(toolchains, holds_it)) continue;
    own[file] = print.starts_with(kStampMark) ? "" : print;
  }
  return own;
}

std::string Dependencies::serialize() const {
  std::string text;
  for (const auto& [file, print] : files_) text += file.string() + '\0' + print + '\0';
  return text;
}

void Dependencies::deserialize(std::string_view text) {
  const std::vector<std::string> fields = split(text, '\0');
  for (size_t i = 0; i + 1 < fields.size(); i += 2) files_[fields[i]] = fields[i + 1];
}

void Dependencies::add(const Path& file) {
  if (!files_.contains(file)) files_[file] = fingerprint(file);
}

// The prefix if it is a private one, such as conda's, and the kernel does not live there too.
Path Dependencies::toolchain_at(const Path& prefix) const {
  const bool is_private =
      prefix != "/usr" && prefix != "/usr/local" && std::filesystem::exists(prefix / "lib") &&
      std::filesystem::exists(prefix / "include") && !is_within(source_, prefix);
  return is_private ? prefix : Path();
}

// Behind nvcc, ccache or a script, only the files that it read show which compiler ran.
std::set<Path> Dependencies::toolchains_that_ran() const {
  std::set<Path> prefixes;
  for (const auto& entry : files_) {
    const std::string file = entry.first.lexically_normal();
    for (const char* own_folder : {"/lib/gcc/", "/lib/clang/"}) {
      const size_t found = file.rfind(own_folder);
      if (found == std::string::npos || is_system_file(file)) continue;
      prefixes.insert(toolchain_at(file.substr(0, found)));
    }
  }
  return prefixes;
}

bool Dependencies::is_own(const Path& file) const {
  const Path plain = file.lexically_normal();
  return !is_system_file(plain) && !is_within(plain, toolchain_);
}

std::string Dependencies::fingerprint(const Path& file) const {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::string(kAbsent);
  if (!is_system_file(file) && status.st_size <= kLargestHashed && is_own(file)) {
    return sha256_of_file(file);
  }
  return fmt::format("{}{} {}.{} {}.{}", kStampMark, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace kg
