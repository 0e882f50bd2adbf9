#include "resolve/compiler_inputs.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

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

}  // namespace

void CompilerInputs::add_make_rules(std::string_view rules) {
  for (const std::string& word : make_words(rules)) add(word);
}

// Linkers write "FILE", "trace: FILE" or "ARCHIVE(MEMBER)".
void CompilerInputs::add_linker_trace(std::string_view trace) {
  for (std::string line : split(trace, '\n')) {
    if (line.starts_with("trace: ")) line.erase(0, line.find(' ') + 1);
    if (line.ends_with(')')) line = line.substr(0, line.rfind('('));
    add(line);
  }
}

void CompilerInputs::add(const Path& name) {
  std::error_code unreadable;  // a rule's target is no file, and a temporary object has gone
  if (std::filesystem::is_regular_file(folder_ / name, unreadable)) files_.insert(folder_ / name);
}

std::set<Path> CompilerInputs::own_files(const Path& compiler) const {
  const std::set<Path> prefixes = toolchains(compiler);
  std::set<Path> own;
  for (const Path& file : files_) {
    const Path plain = file.lexically_normal();
    const auto holds_it = [&](const Path& prefix) { return is_within(plain, prefix); };
    if (!is_system_file(plain) && std::ranges::none_of(prefixes, holds_it)) own.insert(file);
  }
  return own;
}

// The prefix if it is a private one, such as conda's, and the kernel does not live there too.
Path CompilerInputs::toolchain_at(const Path& prefix) const {
  const bool is_private =
      prefix != "/usr" && prefix != "/usr/local" && std::filesystem::exists(prefix / "lib") &&
      std::filesystem::exists(prefix / "include") && !is_within(source_, prefix);
  return is_private ? prefix : Path();
}

std::set<Path> CompilerInputs::toolchains(const Path& compiler) const {
  std::set<Path> prefixes;
  const Path bin = real_path(compiler).parent_path();
  if (bin.filename() == "bin") prefixes.insert(toolchain_at(bin.parent_path()));
  // Behind nvcc, ccache or a script, only the files that it read show which compiler ran.
  for (const Path& entry : files_) {
    const std::string file = entry.lexically_normal();
    for (const char* own_folder : {"/lib/gcc/", "/lib/clang/"}) {
      const size_t found = file.rfind(own_folder);
      if (found == std::string::npos || is_system_file(file)) continue;
      prefixes.insert(toolchain_at(file.substr(0, found)));
    }
  }
  return prefixes;
}

}  // namespace kg
