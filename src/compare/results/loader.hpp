// Opens a file for `diff`, `history` or `show`, whether it is one of our reports or another tool's
// output.
#pragma once

#include <variant>

#include "base/error.hpp"
#include "compare/results/file_layout.hpp"

namespace kg {

// Sound JSON or CSV, but neither our report nor in any known layout.
class UnrecognisedFile : public Error {
 public:
  using Error::Error;
};

// Reads result files, telling their kind from their content.
class ResultLoader {
 public:
  // Layouts added here are tried, in order, before the built-in ones.
  void add_layout(const Path& file);
  // For the figures of a CSV file that names no unit.
  void assume_unit(const std::string& unit);

  std::variant<Report, ResultSet> load(const Path& file) const;
  ResultSet load_results(const Path& file) const;

 private:
  ResultSet extract(const Node& root, const Path& file) const;

  std::vector<FileLayout> layouts_;
  std::string unit_;
};

}  // namespace kg
