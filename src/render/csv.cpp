#include <fmt/format.h>

#include "base/safe_text.hpp"
#include "render/formats.hpp"

namespace kg::view {
namespace {

std::string text_field(std::string_view raw) {
  std::string text = printable(raw);
  // A spreadsheet would run these as a formula; it takes a leading apostrophe to mean text.
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && text.find_first_of("=+-@") == first) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  return '"' + escaped(text, {{'"', "\"\""}}) + '"';
}

std::string field_of(const Cell& cell) {
  return cell.number ? fmt::format("{}", *cell.number) : text_field(cell.text);
}

}  // namespace

std::string render_csv(const Document& document, const Style& /*style*/) {
  std::string text = "id";
  for (const Column& column : document.main.columns) text += "," + column.key;
  text += "\n";
  for (const Entry& entry : document.main.entries) {
    for (const Line& line : entry.lines) {
      text += text_field(entry.id);
      for (const Cell& cell : line) text += "," + field_of(cell);
      text += "\n";
    }
  }
  return text;
}

}  // namespace kg::view
