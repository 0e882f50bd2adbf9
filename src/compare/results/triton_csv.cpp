#include "compare/results/triton_csv.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "compare/results/loader.hpp"

namespace kg {
namespace {

struct Record {
  size_t line = 1;
  std::vector<std::string> cells{1};
};

// Without the blank lines.
std::vector<Record> records_of(std::string_view text) {
  std::vector<Record> records(1);
  size_t line = 1;
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    std::vector<std::string>& cells = records.back().cells;
    line += letter == '\n' ? 1 : 0;
    if (letter == '"') {
      if (!is_quoted && at > 0 && text[at - 1] == '"') cells.back() += letter;
      is_quoted = !is_quoted;
    } else if (is_quoted || (letter != ',' && letter != '\n')) {
      cells.back() += letter;
    } else if (letter == ',') {
      cells.emplace_back();
    } else {
      records.push_back({line});
    }
  }
  for (Record& record : records) {
    for (std::string& cell : record.cells) cell = std::string(trim(cell));
  }
  std::erase_if(records, [](const Record& one) { return join(one.cells, "").empty(); });
  return records;
}

// pandas writes a NaN as nothing.
std::optional<double> number_in(const std::string& cell) {
  double number = NAN;
  const char* end = cell.data() + cell.size();
  const bool is_number = cell.empty() || std::from_chars(cell.data(), end, number).ptr == end;
  return is_number ? std::optional(number) : std::nullopt;
}

struct Unit {
  MeasureRules rules{.kind = MeasureKind::metric};
  double size = 1;
};

std::optional<Unit> unit_in(std::string_view label) {
  std::string text = lowercase(label);
  for (const char* sign :
       {"/s", "flop", "tops", "gops", "bps", "throughput", "bandwidth", "speedup"}) {
    if (text.find(sign) != std::string::npos)
      return Unit{{.kind = MeasureKind::rate, .better = Better::higher}};
  }
  std::ranges::replace_if(
      text,
      [](char letter) {
        return std::string_view("()[],_-").find(letter) != std::string_view::npos;
      },
      ' ');
  for (const std::string& word : split(text, ' ')) {
    for (const MeasureKind kind : {MeasureKind::time, MeasureKind::memory}) {
      // These two are more often part of a name.
      if (word == "b" || word == "min") continue;
      if (const auto size = unit_size(kind, word)) return Unit{{.kind = kind}, *size};
    }
  }
  return std::nullopt;
}

// Where " (GB/s)" starts in a title; its size if it has no such end.
size_t start_of_label(const std::string& title) {
  int depth = 0;
  for (size_t at = title.ends_with(')') ? title.size() - 1 : 0; at > 0; --at) {
    depth += (title[at] == ')' ? 1 : 0) - (title[at] == '(' ? 1 : 0);
    if (depth == 0) return title[at - 1] == ' ' ? at - 1 : title.size();
  }
  return title.size();
}

// Without labels, an x is told from a figure by holding words or whole numbers.
size_t count_x_columns(std::span<const Record> table, const std::string& label) {
  const std::vector<std::string>& titles = table.front().cells;
  const auto is_x = [&](size_t column) {
    if (!label.empty()) return !titles[column].ends_with(label);
    return std::ranges::all_of(
               table.subspan(1),
               [&](const Record& record) {
                 const std::optional<double> number = number_in(record.cells[column]);
                 return !number || (std::isfinite(*number) && *number == std::round(*number));
               }) &&
           !unit_in(titles[column].size() > 1 ? titles[column] : "");
  };
  size_t count = 1;
  while (count + 1 < titles.size() && is_x(count)) ++count;
  return count;
}

std::string point_of(const Record& heading, const Record& record, size_t x_columns) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < x_columns; ++i) {
    const std::optional<double> number = number_in(record.cells[i]);
    const bool is_plain = number && std::isfinite(*number);
    parts.push_back(heading.cells[i] + "=" +
                    (is_plain ? fmt::format("{}", *number) : record.cells[i]));
  }
  return "[" + join(parts, ",") + "]";
}

// A benchmark that has failed returns NaN or infinity.
ResultRow row_of(std::string id, double figure, const Unit& unit) {
  if (!std::isfinite(figure))
    return {std::move(id), CaseStatus::failed, fmt::format("its figure is {}", figure)};
  const std::string& name = measure_kind_names()[static_cast<size_t>(unit.rules.kind)];
  return {.id = std::move(id), .measures = {{name, unit.rules, figure * unit.size}}};
}

void check_shape(std::span<const Record> table, const Path& file) {
  const auto has_figure = [](const Record& record) {
    return !record.cells.back().empty() && number_in(record.cells.back());
  };
  // Our own tables start with one of these titles.
  const std::set<std::string> ours{"case", "row"};
  if (table.empty() || has_figure(table.front()) || ours.contains(table.front().cells.front()) ||
      (table.size() > 1 && !number_in(table[1].cells.back()))) {
    throw UnrecognisedFile("{}: neither JSON nor a table as Triton's perf_report writes",
                           file.string());
  }
  for (const Record& record : table) {
    if (record.cells.size() == table.front().cells.size()) continue;
    throw Error("{}:{}: expected {} cells but got {}", file.string(), record.line,
                table.front().cells.size(), record.cells.size());
  }
}

}  // namespace

bool looks_like_csv(std::string_view text) {
  text = trim(text);
  return text.find_first_of("{[/") != 0 && text.substr(0, text.find('\n')).find(',') != text.npos;
}

bool is_known_unit(std::string_view label) { return unit_in(label).has_value(); }

ResultSet read_triton_csv(std::string_view text, const Path& file, const std::string& unit) {
  const std::vector<Record> table = records_of(text);
  check_shape(table, file);
  const std::vector<std::string>& titles = table.front().cells;
  const std::string label = titles.back().substr(start_of_label(titles.back()));
  const size_t x_columns = count_x_columns(table, label);
  ResultSet results{.file = file.string(), .tool = "Triton perf_report"};
  std::map<std::string, int> repeats;
  for (size_t column = x_columns; column < titles.size(); ++column) {
    const std::string& title = titles[column];
    std::optional<Unit> known = unit_in(title.ends_with(label) && !label.empty() ? label : title);
    // A label that is no unit may be part of the line's own name.
    const bool drops_label = title.ends_with(label) && (known || label == " ()");
    const std::string line = title.substr(0, title.size() - (drops_label ? label.size() : 0));
    if (!known) known = unit_in(unit);
    results.lacks_unit |= !known;
    for (const Record& record : std::span(table).subspan(1)) {
      const std::optional<double> figure = number_in(record.cells[column]);
      if (!figure) {
        throw Error(R"({}:{}: expected a number under "{}" but got "{}")", file.string(),
                    record.line, title, record.cells[column]);
      }
      std::string id = line + point_of(table.front(), record, x_columns);
      if (const int count = ++repeats[id]; count > 1) id += fmt::format(" ({})", count);
      results.rows.push_back(row_of(std::move(id), *figure, known.value_or(Unit{})));
    }
  }
  return results;
}

}  // namespace kg
