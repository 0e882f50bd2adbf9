#include "cli/outputs.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

namespace fs = std::filesystem;

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool under_github_actions() { return environment_variable("GITHUB_ACTIONS") == "true"; }

void print_to(int fd, std::string_view text) {
  write_all(fd, text, fd == STDOUT_FILENO ? "stdout" : "stderr");
}

void print_rendered(int fd, const view::Format& format, const view::Document& document) {
  const view::Style style{.colour = ::isatty(fd) != 0 && environment_variable("NO_COLOR").empty() &&
                                    environment_variable("TERM") != "dumb"};
  const std::string text = format.render(document, style);
  if (format.name != "text" || !under_github_actions() || text.find("::") == std::string::npos) {
    return print_to(fd, text);
  }
  // The runner would obey a case name or a kernel's message that looks like one of its commands.
  print_to(fd, fmt::format("::stop-commands::{0}\n{1}::{0}::\n", sha256(text), text));
}

void append_step_summary(const view::Document& document) {
  const std::string path = environment_variable("GITHUB_STEP_SUMMARY");
  if (path.empty()) return;
  try {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (file.get() < 0) throw system_error(path);
    write_all(file.get(), view::render_markdown(document, {}), path);
  } catch (const Error& error) {
    spdlog::warn("no step summary: {}", error.what());  // the user did not ask for it
  }
}

// A file is replaced by renaming, and missing folders are made, so the nearest folder decides.
void check_writable(const std::string& path) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) throw Error("{}: is a folder", path);
  if (fs::is_other(path, absent) || fs::is_symlink(path, absent) || path.starts_with("/dev/"))
    return;
  Path folder = fs::absolute(path).parent_path();
  while (!fs::exists(folder, absent) && folder.has_relative_path()) folder = folder.parent_path();
  if (::access((folder / ".").c_str(), W_OK) != 0) throw system_error(path);
}

// Neither need exist yet. A device or a pipe can take any number of formats.
bool is_same_place(const std::string& one, const std::string& other) {
  std::error_code absent;
  if (one == "-" || other == "-") return one == other;
  if (fs::is_other(one, absent)) return false;
  return fs::equivalent(one, other, absent) || real_path(one) == real_path(other);
}

// A build may read files that nothing names, and a slip of the tab key lands on these.
bool is_never_a_result(const Path& file) {
  constexpr std::string_view kinds =
      " .c .cc .cpp .cxx .cu .cuh .h .hh .hpp .hxx .inc .inl .s .cl .ptx .f90 .rs .py .sh"
      " .cmake .mk .so .a .o .npy .safetensors .journal makefile cmakelists.txt ";
  const auto is_listed = [&](const Path& part) {
    return kinds.find(" " + lowercase(part.native()) + " ") != kinds.npos;
  };
  return is_listed(file.extension()) || is_listed(file.filename());
}

}  // namespace

void Outputs::declare(Arguments& arguments) {
  arguments.option("-o,--output", "FILE", store(output_), "Write the JSON here; - is stdout");
  for (const std::string name : {"junit", "markdown", "html", "csv"}) {
    const auto take = [this, name](const std::string& path) {
      further_.push_back({&view::find_format(name), path});
    };
    arguments.option("--" + name, "FILE", take, fmt::format("Also write the results as {}", name));
  }
}

void Outputs::declare_with_format(Arguments& arguments) {
  arguments.option(
      "--format", join(view::format_names(), "|"),
      [this](const std::string& name) { format_ = &view::find_format(name); },
      "Print this format, or write it to an -o FILE that is not named *.json");
  declare(arguments);
}

std::vector<Outputs::Destination> Outputs::destinations() const {
  std::vector<Destination> all;
  const bool output_is_json = format_ == nullptr || lowercase(output_).ends_with(".json");
  if (!output_.empty())
    all.push_back({output_is_json ? &view::find_format("json") : format_, output_});
  all.insert(all.end(), further_.begin(), further_.end());
  if (format_ != nullptr && (output_.empty() || output_is_json)) all.push_back({format_, "-"});
  return all;
}

void Outputs::check(std::span<const Path> inputs) const {
  std::error_code absent;
  std::vector<std::string> earlier;
  for (const auto& [format, path] : destinations()) {
    if (std::ranges::any_of(earlier, std::bind_front(is_same_place, path))) {
      if (path == "-") throw Error("only one format can go to stdout");
      throw Error("{}: two formats would be written to this one file", path);
    }
    earlier.push_back(path);
    if (path == "-") continue;
    check_writable(path);
    if (!fs::is_regular_file(path, absent)) continue;
    const auto is_it = [&](const Path& input) {
      return fs::equivalent(input == "-" ? "/dev/stdin" : input, earlier.back(), absent);
    };
    if (std::ranges::any_of(inputs, is_it))
      throw Error("{}: the results would overwrite this input; name another file", path);
    if (is_never_a_result(fs::canonical(path, absent)))
      throw Error("{}: the results would overwrite code, tensors or a journal; name another file",
                  path);
  }
}

void Outputs::write(const view::Document& document) const {
  std::vector<std::string> problems;
  const view::Format* for_stdout = nullptr;
  for (const auto& [format, path] : destinations()) {
    try {
      if (path != "-") {
        write_file_atomically(path, format->render(document, {}));
      } else {
        for_stdout = format;
      }
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  if (for_stdout != nullptr) print_rendered(STDOUT_FILENO, *for_stdout, document);
  if (format_ == nullptr && has_terminal_) {
    print_rendered(for_stdout != nullptr ? STDERR_FILENO : STDOUT_FILENO, view::find_format("text"),
                   document);
  }
  if (!problems.empty()) throw Error(join(problems, "; "));
}

void Outputs::publish(const view::Document& document) const {
  write(document);
  if (!under_github_actions()) return;
  const bool stdout_is_taken = std::ranges::count(destinations(), "-", &Destination::path) > 0;
  print_to(stdout_is_taken ? STDERR_FILENO : STDOUT_FILENO, view::render_github(document, {}));
  append_step_summary(document);
}

}  // namespace kg
