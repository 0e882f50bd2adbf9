#include "compare/results/loader.hpp"

#include "base/text.hpp"
#include "compare/results/triton_csv.hpp"
#include "report/journal.hpp"
#include "report/json.hpp"

namespace kg {
namespace {

constexpr size_t max_layout_bytes = 1 << 20;

}  // namespace

void ResultLoader::add_layout(const Path& file) {
  layouts_.push_back(parse_file_layout(JsonText::read(file, max_layout_bytes)));
}

void ResultLoader::assume_unit(const std::string& unit) {
  if (!is_known_unit(unit))
    throw Error("expected a unit such as ms, GB/s or TFLOPS but got \"{}\"", unit);
  unit_ = unit;
}

ResultSet ResultLoader::extract(const Node& root, const Path& file) const {
  for (const FileLayout& layout : layouts_) {
    if (!recognises(layout, root)) continue;
    ResultSet results = extract_results(layout, root);
    if (!results.rows.empty()) return results;
  }
  std::vector<std::string> known{"kernelgate report", "Triton's CSV"};
  for (const FileLayout& layout : builtin_file_layouts()) {
    if (recognises(layout, root)) return extract_results(layout, root);
    known.push_back(layout.name);
  }
  if (!layouts_.empty()) {
    throw UnrecognisedFile(R"({}: --layout finds no rows in it; check "recognise" and "rows")",
                           file.string());
  }
  throw UnrecognisedFile("{}: not a result file of a known layout ({}); describe it with --layout",
                         file.string(), join(known, ", "));
}

std::variant<Report, ResultSet> ResultLoader::load(const Path& file) const {
  if (is_journal(file)) return read_journal(file);
  JsonText text = JsonText::read(file, max_report_bytes);
  if (looks_like_csv(text.text())) return read_triton_csv(text.text(), file, unit_);
  const JsonTree tree(std::move(text));
  if (is_report(tree.root())) return decode_report(tree.root());
  ResultSet results = extract(tree.root(), file);
  results.file = file.string();
  return results;
}

ResultSet ResultLoader::load_results(const Path& file) const {
  auto loaded = load(file);
  if (auto* foreign = std::get_if<ResultSet>(&loaded)) return std::move(*foreign);
  ResultSet results = results_of(std::get<Report>(loaded));
  results.file = file.string();
  return results;
}

}  // namespace kg
