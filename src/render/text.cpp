#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "render/formats.hpp"

namespace kg::view {
namespace {

// One very long cell should not push every other row's columns off the screen.
constexpr size_t widest_column = 100;

std::string paint(const std::string& text, Tone tone, const Style& style) {
  constexpr std::array<std::string_view, 5> codes{"", "32", "33", "1;31", "2"};
  if (!style.colour || tone == Tone::plain || text.empty()) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<size_t>(tone)], text);
}

std::string indented(std::string_view text, size_t spaces) {
  std::string result;
  for (const std::string& line : split(printable_lines(trim(text)), '\n')) {
    result += std::string(line.empty() ? 0 : spaces, ' ') + line + "\n";
  }
  return result;
}

// The heading and then every line, with printable text; the id comes first.
std::vector<Line> grid_of(const Section& section, const std::vector<size_t>& shown) {
  std::vector<Line> grid{{{section.id_title, Tone::muted}}};
  for (const size_t i : shown) grid.front().push_back({section.columns[i].title, Tone::muted});
  for (const Entry& entry : section.entries) {
    for (const Line& line : entry.lines) {
      Line& row = grid.emplace_back();
      row.push_back({&line == &entry.lines.front() ? printable(entry.id) : ""});
      for (const size_t i : shown) row.push_back({printable(line[i].text), line[i].tone});
    }
  }
  return grid;
}

std::string table_of(const Section& section, const Style& style) {
  const std::vector<size_t> shown = shown_columns(section);
  const std::vector<Line> grid = grid_of(section, shown);
  if (grid.size() == 1) return "";
  std::vector<size_t> widths(shown.size() + 1);
  for (const Line& row : grid) {
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t width = display_width(row[i].text);
      if (width <= widest_column) widths[i] = std::max(widths[i], width);
    }
  }
  std::string text;
  for (const Line& row : grid) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], display_width(row[i].text)), ' ');
      const std::string cell = paint(row[i].text, row[i].tone, style);
      const bool numeric = i > 0 && section.columns[shown[i - 1]].numeric;
      text.append(numeric ? padding + cell : cell + padding).append("  ");
    }
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text + "\n";
}

std::string notes_of(const Notice& notice, const Style& style) {
  const Entry& entry = notice.entry;
  std::string text = printable(entry.id) + notice.others_text() + "\n";
  for (const Note& note : entry.notes) {
    const std::string heading = (note.tone == Tone::warning ? "warning: " : "") + heading_of(note);
    text += "  " + paint(printable(heading), note.tone, style) + "\n";
    if (!note.text.empty()) text += indented(note.text, 4);
    if (!note.case_file.empty()) text += indented("smallest case that fails: " + note.case_file, 4);
  }
  if (!entry.repro.empty() && entry.status != CaseStatus::skipped) {
    text += "  repro: " + printable(entry.repro) + "\n";
  }
  if (!entry.bisect.empty()) text += "  to find the commit:\n" + indented(entry.bisect, 4);
  return text + "\n";
}

}  // namespace

// The tables, then each case's findings with the failures last, nearest the prompt, then totals.
std::string render_text(const Document& document, const Style& style) {
  std::string text = table_of(document.main, style);
  for (const Section& section : document.further) {
    const std::string table = table_of(section, style);
    if (!table.empty()) text += section.title + "\n" + table;
  }
  const std::vector<Notice> notices = notices_of(document.main);
  for (const bool failed : {false, true}) {
    for (const Notice& notice : notices) {
      if ((notice.entry.status == CaseStatus::failed) == failed) text += notes_of(notice, style);
    }
  }
  for (const std::string& remark : document.remarks) text += indented(remark, 0);
  return text + fmt::format("{}  {}\n",
                            paint(verdict_word(document.status), tone_of(document.status), style),
                            printable(document.totals));
}

}  // namespace kg::view
