#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.hpp"
#include "render/formats.hpp"

namespace kg::view {
namespace {

// GitHub refuses a comment of more than 65,536 characters. The parts together stay below that.
constexpr size_t remarks_bytes = 4000;
constexpr size_t table_bytes = 24000;
constexpr size_t notes_bytes = 20000;
constexpr size_t further_bytes = 10000;
constexpr size_t longest_cell = 300;
constexpr size_t longest_account = 3000;

// Takes pieces until one does not fit, and then says how many were left out.
class Allowance {
 public:
  explicit Allowance(size_t bytes) : bytes_(bytes) {}

  void add(const std::string& piece) {
    if (left_out_ == 0 && text_.size() + piece.size() <= bytes_) {
      text_ += piece;
    } else {
      ++left_out_;
    }
  }
  std::string text() const {
    if (left_out_ == 0) return text_;
    return fmt::format("{}\n_{} more left out; the full report has them._\n\n", text_, left_out_);
  }

 private:
  size_t bytes_;
  size_t left_out_ = 0;
  std::string text_;
};

// A run of backticks longer than any in the text.
std::string fence_for(std::string_view text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

// Inside a code span nothing is markup, a link, or a mention of a person.
std::string code(std::string_view raw) {
  const std::string text = shortened(printable(raw), longest_cell);
  const std::string fence = fence_for(text, 1);
  const std::string_view gap = fence.size() > 1 || text.empty() ? " " : "";
  return fmt::format("{0}{1}{2}{1}{0}", fence, gap, text);
}

std::string block(std::string_view raw) {
  const std::string text = shortened(printable_lines(raw), longest_account);
  return fmt::format("{0}text\n{1}\n{0}\n\n", fence_for(text, 3), text);
}

std::string prose(std::string_view raw) {
  const bool inert = raw.find_first_of("\\`*<>&~!@#$|") == std::string_view::npos &&
                     raw.find("](") == std::string_view::npos && !raw.starts_with('_') &&
                     raw.find(" _") == std::string_view::npos &&
                     raw.find("://") == std::string_view::npos;
  return inert ? shortened(printable(raw), longest_cell) : code(raw);
}

std::string table_cell(const std::string& markdown) {
  return " " + escaped(markdown, {{'|', "\\|"}}) + " |";
}

std::string row_of(const Entry& entry, const Line& line, const std::vector<size_t>& shown) {
  std::string row = "|" + table_cell(&line == &entry.lines.front() ? code(entry.id) : "");
  for (const size_t i : shown) {
    const std::string text = prose(line[i].text);
    row += table_cell(line[i].tone == Tone::bad && !text.empty() ? "**" + text + "**" : text);
  }
  return row + "\n";
}

std::string table_of(const Section& section, size_t bytes) {
  const std::vector<size_t> shown = shown_columns(section);
  if (shown.empty()) return "";
  std::string heading = "|" + table_cell(section.id_title);
  std::string rule = "| --- |";
  for (const size_t i : shown) {
    heading += table_cell(section.columns[i].title);
    rule += section.columns[i].numeric ? " ---: |" : " --- |";
  }
  Allowance rows(bytes);
  for (const Entry* entry : worst_first(section)) {
    for (const Line& line : entry->lines) rows.add(row_of(*entry, line, shown));
  }
  return fmt::format("{}\n{}\n{}\n", heading, rule, rows.text());
}

std::string notes_of(const Section& section) {
  Allowance notes(notes_bytes);
  std::vector<Notice> notices = notices_of(section);
  std::stable_partition(notices.begin(), notices.end(), [](const Notice& notice) {
    return notice.entry.status == CaseStatus::failed;
  });
  for (const Notice& notice : notices) {
    const Entry& entry = notice.entry;
    notes.add(code(entry.id) + notice.others_text() + "\n\n" + block(account_of(entry, section)));
  }
  return notes.text();
}

}  // namespace

std::string render_markdown(const Document& document, const Style& /*style*/) {
  Allowance remarks(remarks_bytes);
  if (!document.commits.empty()) remarks.add(prose(document.commits) + "\n\n");
  for (const std::string& remark : document.remarks) {
    const bool is_long = remark.size() > longest_cell || remark.find('\n') != std::string::npos;
    remarks.add(is_long ? block(remark) : prose(remark) + "\n\n");
  }
  std::string text =
      fmt::format("### {}: {}\n\n{}\n\n{}{}{}", prose(document.title),
                  verdict_word(document.status), prose(document.totals), remarks.text(),
                  table_of(document.main, table_bytes), notes_of(document.main));
  for (const Section& section : document.further) {
    const std::string table = table_of(section, further_bytes / document.further.size());
    if (!table.empty()) text += fmt::format("#### {}\n\n{}", section.title, table);
  }
  return text;
}

}  // namespace kg::view
