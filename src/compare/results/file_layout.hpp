// A layout says where another tool's file keeps its results. reports/layout.schema.json describes
// each field. The paths in `rows` and a FileLayout's own start at the root, and all others at a
// row.
#pragma once

#include "compare/results/results.hpp"
#include "json/node.hpp"

namespace kg {

struct MeasureLayout {
  std::string path;
  std::string name;  // empty for one measure a match, named by its path
  MeasureRules rules;
  std::string unit;
  std::string unit_path;
  Value expect = true;
  std::string limit;
  std::string low;
  std::string high;
  std::string samples;
  std::string deviation;
  std::string relative_deviation;
};

struct TableLayout {
  std::string rows;
  Params where;
  Params unless;
  std::map<std::string, std::vector<std::string>> like;
  bool rest = false;
  std::string label;
  std::vector<std::string> name;
  std::vector<std::string> keys;
  std::vector<std::string> params;
  std::vector<std::string> not_params;
  std::vector<std::string> failed;
  std::vector<std::string> skipped;
  std::string reason;
  std::vector<MeasureLayout> measures;
};

struct FileLayout {
  std::string name;
  std::vector<std::string> recognise;
  std::string created_at;
  std::string revision;
  std::vector<std::string> environment;
  std::vector<std::string> hardware;
  std::vector<TableLayout> tables;
};

// Throws Error naming the place of a mistake.
FileLayout parse_file_layout(JsonText text);
const std::vector<FileLayout>& builtin_file_layouts();

// Milliseconds or bytes in one of that unit, if it is a unit of that kind of measure.
std::optional<double> unit_size(MeasureKind kind, std::string_view unit);

bool recognises(const FileLayout& layout, const Node& root);
// Throws Error naming the place of a value that is not what the layout says.
ResultSet extract_results(const FileLayout& layout, const Node& root);

}  // namespace kg
