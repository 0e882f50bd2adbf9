#include "worker/backtrace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "worker/source_lines.hpp"

namespace kg {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t most_native_lines = 12;
constexpr size_t most_python_lines = 8;

struct Frame {
  Path library;
  uint64_t offset = 0;

  bool is_from(std::initializer_list<std::string_view> starts) const {
    const std::string name = library.filename();
    return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
  }
  // The worker, or the interpreter that it is.
  bool is_host() const {
    return library.empty() || is_from({"libkernelgate_worker", "libpython", "libffi", "_ctypes"});
  }
  bool is_sanitizer() const { return is_from({"libasan.", "libubsan.", "libclang_rt."}); }
  bool is_system() const {
    return is_from(
        {"libc.so", "libc-2", "libpthread", "libstdc++", "libgcc_s", "ld-", "linux-vdso"});
  }
  bool is_kernels() const { return !is_host() && !is_sanitizer() && !is_system(); }
};

std::string place_text(const SourcePlace& place) {
  const Path relative = place.file.lexically_proximate(std::filesystem::current_path());
  return fmt::format("{} at {}:{}", place.function.empty() ? "?" : shortened(place.function, 120),
                     (relative.native().starts_with("..") ? place.file : relative).string(),
                     place.line);
}

void add_lines(const Frame& frame, Lines& lines) {
  const std::string library = frame.library.filename();
  for (const SourcePlace& place : source_places(frame.library, frame.offset)) {
    if (!place.file.empty()) {
      lines.push_back(place_text(place));
    } else if (!place.function.empty()) {
      lines.push_back(fmt::format("{} in {}", shortened(place.function, 120), library));
    } else {
      lines.push_back(fmt::format("code in {}", library));
    }
  }
}

Lines native_lines(std::span<const Frame> frames) {
  auto first = std::ranges::find_if(frames, &Frame::is_kernels);
  if (first == frames.end()) return {};
  auto end = std::find_if(first, frames.end(), std::mem_fn(&Frame::is_host));
  while (!(end - 1)->is_kernels()) --end;
  // What it has called, such as abort(). Next to the handler lies only the signal's return path.
  if (first - frames.begin() > 1 && (first - 1)->is_system() && !(first - 2)->is_host()) --first;
  Lines lines;
  for (auto frame = first; frame != end; ++frame) {
    if (frame == first || frame->offset != (frame - 1)->offset) add_lines(*frame, lines);
  }
  return lines;
}

// Of the thread that has died, or else of the main one, which comes last.
Lines python_lines(std::string_view dump) {
  static const std::regex frame(R"re(  File "(.{1,600})", line (\d{1,9}) in (.{1,600}))re");
  const std::string ours = resource_folder();
  Lines lines;
  bool is_current = false;
  for (const std::string& line : split(dump, '\n')) {
    if (line.starts_with("Thread 0x") || line.starts_with("Current thread")) {
      if (is_current) break;
      is_current = line.starts_with("Current");
      lines.clear();
    } else if (std::smatch parts; std::regex_match(line, parts, frame)) {
      if (!parts.str(1).starts_with(ours) && !parts.str(1).starts_with("<frozen"))
        lines.push_back(place_text({parts[3], parts.str(1), std::stoi(parts[2])}));
    }
  }
  return lines;
}

// The outermost ones are kept too, since the user's own code is there.
std::string indented(Lines lines, size_t most) {
  constexpr int outermost = 3;
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  if (lines.size() > most) {
    lines.erase(lines.begin() + static_cast<int>(most) - outermost, lines.end() - outermost);
    lines.insert(lines.end() - outermost, "...");
  }
  return lines.empty() ? "" : "\n  " + join(lines, "\n  ");
}

}  // namespace

std::string describe_stacks(std::string_view stacks, std::string_view python_dump) {
  std::vector<std::pair<std::string, std::vector<Frame>>> all{{"backtrace, innermost first:", {}}};
  for (const std::string& line : split(stacks, '\n')) {
    if (line.ends_with(':')) {
      all.push_back({line, {}});
    } else if (const size_t space = line.find(' '); space != line.npos) {
      all.back().second.push_back(
          {line.substr(space + 1), std::strtoull(line.c_str(), nullptr, 16)});
    }
  }
  std::string text;
  for (const auto& [title, frames] : all) {
    const std::string lines =
        indented(native_lines(frames), most_native_lines) +
        indented(python_lines(std::exchange(python_dump, {})), most_python_lines);
    if (!lines.empty()) text += fmt::format("\n{}{}", title, lines);
  }
  return text;
}

}  // namespace kg
