// Writes a command's results to the terminal and to files, and never over an input.
#pragma once

#include "base/files.hpp"
#include "cli/command.hpp"
#include "render/formats.hpp"

namespace kg {

// Where a command's results go: the terminal, the JSON file, and other formats beside it.
class Outputs {
 public:
  // -o, --junit, --markdown, --html and --csv. This must outlive the parsing.
  void declare(Arguments& arguments);
  // The same with --format, for commands that only read reports.
  void declare_with_format(Arguments& arguments);

  // What -o said: empty when it was not given, "-" for stdout.
  const std::string& output() const { return output_; }

  // Before writing, and before a long run: throws Error if a file is one of these, is source code,
  // is named twice, or plainly cannot be written.
  void check(std::span<const Path> inputs) const;

  void leave_out_json() { output_.clear(); }
  void leave_out_terminal() { has_terminal_ = false; }

  // A file that cannot be written throws Error, once everything else has been written.
  void write(const view::Document& document) const;
  // The same and, under GitHub Actions, annotations and the step summary.
  void publish(const view::Document& document) const;

 private:
  struct Destination {
    const view::Format* format;
    std::string path;
  };

  std::vector<Destination> destinations() const;

  std::string output_;
  const view::Format* format_ = nullptr;
  std::vector<Destination> further_;
  bool has_terminal_ = true;
};

}  // namespace kg
