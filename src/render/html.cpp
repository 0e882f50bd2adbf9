#include <fmt/format.h>

#include <algorithm>

#include "base/embedded.hpp"
#include "base/safe_text.hpp"
#include "render/formats.hpp"
#include "render/view/units.hpp"
#include "report/case_fields.hpp"
#include "report/codec/encoder.hpp"

// The tables are plain HTML. The script adds sorting and filters, and draws each chart and map
// from the JSON in a data attribute when its row is opened.
namespace kg::codec {

void describe(auto& field, view::Series& series) {
  std::vector<double> x;
  std::vector<double> y;
  for (const view::Point& point : series.points) {
    x.push_back(point.x);
    y.push_back(point.y);
  }
  field("name", series.name);
  field.always("x", x);
  field.always("y", y);
}

std::span<const std::string> names_of(Tag<view::Tone> /*tag*/) {
  static const std::vector<std::string> names{"plain", "good", "warning", "bad", "muted"};
  return names;
}

void describe(auto& field, view::Mark& mark) {
  field("x", mark.x);
  field.always("label", mark.label);
  field("tone", mark.tone);
}

void describe(auto& field, view::Chart& chart) {
  field.always("xLabel", chart.x_label);
  field.always("unit", chart.unit);
  field("logarithmic", chart.logarithmic);
  field("joined", chart.joined);
  field.always("series", chart.series);
  field.always("marks", chart.marks);
}

}  // namespace kg::codec

namespace kg::view {
namespace {

std::string_view class_of(Tone tone) {
  return names_of(codec::Tag<Tone>{})[static_cast<size_t>(tone)];
}

std::string data_of(const auto& value) { return markup_text(codec::encode_line(value)); }

std::string files_ending(std::string_view extension) {
  std::string text;
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.name.ends_with(extension)) text += file.text;
  }
  return text;
}

std::string cell_of(const Cell& cell, const Column& column) {
  std::string data = cell.number ? fmt::format(R"( data-number="{}")", *cell.number) : "";
  if (cell.interval) data += fmt::format(R"( data-interval="{}")", data_of(*cell.interval));
  return fmt::format(R"(<td class="{}{}"{}>{}</td>)", class_of(cell.tone),
                     column.numeric ? " numeric" : "", data, markup_text(cell.text));
}

std::string note_of(const Note& note) {
  std::string text =
      fmt::format(R"(<div class="note"><b class="{}">{}</b><pre>{}</pre>)", class_of(note.tone),
                  markup_text(heading_of(note)), markup_text(note.text));
  if (!note.case_file.empty()) {
    text += fmt::format("<pre>smallest case that fails: {}</pre>", markup_text(note.case_file));
  }
  if (const std::optional<ErrorMap>& map = note.map) {
    const std::string over =
        map->limit.empty() ? "against the exact result" : markup_text("divided by " + map->limit);
    text += fmt::format(
        R"(<figure data-map="{}"><figcaption>{}: {} down, {} across.</figcaption></figure>)",
        data_of(*map), map->shades.empty() ? "Where it is wrong" : "Largest error " + over,
        count_of(map->rows, "row"), count_of(map->columns, "column"));
    if (!map->shades.empty()) {
      text +=
          fmt::format(R"(<figure data-errors="{}"><figcaption>Errors {}, of the sampled elements )"
                      "and all wrong ones.</figcaption></figure>",
                      data_of(std::vector{map->candidate_errors, map->original_errors}), over);
    }
  }
  return text + "</div>";
}

std::string figures_of(const std::vector<Chart>& charts) {
  std::string text;
  for (const Chart& chart : charts) {
    if (std::ranges::all_of(chart.series, [](const Series& s) { return s.points.empty(); })) {
      continue;
    }
    text += fmt::format(R"(<figure data-chart="{}"><figcaption>{}</figcaption></figure>)",
                        data_of(chart), markup_text(chart.title));
  }
  return text;
}

std::string details_of(const Entry& entry) {
  std::string text;
  for (const Note& note : entry.notes) text += note_of(note);
  for (const std::string& command : {entry.repro, entry.bisect}) {
    if (!command.empty())
      text += fmt::format(R"(<pre class="repro">{}</pre>)", markup_text(command));
  }
  return text + figures_of(entry.charts);
}

// An entry is one <tbody>, so that its lines and its details sort and hide together.
std::string entry_of(const Entry& entry, const Section& section, const std::vector<size_t>& shown) {
  std::string text = fmt::format(R"(<tbody data-tone="{}">)", class_of(tone_of(entry)));
  for (const Line& line : entry.lines) {
    text += "<tr>";
    if (&line == &entry.lines.front()) {
      text += fmt::format(R"(<th scope="row" rowspan="{}">{}</th>)", entry.lines.size(),
                          markup_text(entry.id));
    }
    for (const size_t i : shown) text += cell_of(line[i], section.columns[i]);
    text += "</tr>";
  }
  if (const std::string details = details_of(entry); !details.empty()) {
    text +=
        fmt::format(R"(<tr class="details"{}><td colspan="{}">{}</td></tr>)",
                    entry.status == CaseStatus::failed ? "" : " hidden", shown.size() + 1, details);
  }
  return text + "</tbody>\n";
}

std::string section_of(const Section& section) {
  const std::vector<size_t> shown = shown_columns(section);
  if (shown.empty()) return "";
  std::string text = fmt::format("<section><h2>{}</h2>\n<table><thead><tr><th>{}</th>",
                                 section.title, section.id_title);
  for (const size_t i : shown) {
    text += fmt::format("<th{}>{}</th>", section.columns[i].numeric ? R"( class="numeric")" : "",
                        markup_text(section.columns[i].title));
  }
  text += "</tr></thead>\n";
  for (const Entry* entry : worst_first(section)) {
    if (!entry->lines.empty()) text += entry_of(*entry, section, shown);
  }
  return text + "</table></section>\n";
}

std::string facts_of(const FactList& list) {
  if (list.facts.empty()) return "";
  std::string text = fmt::format("<details><summary>{}</summary><dl>", list.title);
  for (const auto& [name, value] : list.facts) {
    text += fmt::format("<dt>{}</dt><dd>{}</dd>", markup_text(name), markup_text(to_string(value)));
  }
  return text + "</dl></details>\n";
}

}  // namespace

std::string render_html(const Document& document, const Style& /*style*/) {
  std::string body;
  if (!document.commits.empty())
    body += fmt::format("<p class=\"commits\">{}</p>\n", markup_text(document.commits));
  body += figures_of(document.charts);
  for (const std::string& remark : document.remarks) {
    body += fmt::format("<p class=\"remark\">{}</p>\n", markup_text(remark));
  }
  body += section_of(document.main);
  for (const Section& section : document.further) body += section_of(section);
  for (const FactList& list : document.background) body += facts_of(list);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title}: {verdict}</title>
<style>
{style}</style>
</head>
<body data-tick-names="{ticks}">
<h1>{title} <span class="badge {tone}">{verdict}</span></h1>
<p class="totals">{totals}</p>
{body}<script>
{script}</script>
</body>
</html>
)",
                     fmt::arg("title", markup_text(document.title)),
                     fmt::arg("verdict", verdict_word(document.status)),
                     fmt::arg("tone", class_of(tone_of(document.status))),
                     fmt::arg("totals", markup_text(document.totals)),
                     fmt::arg("ticks", data_of(document.tick_names)), fmt::arg("body", body),
                     fmt::arg("style", files_ending(".css")),
                     fmt::arg("script", files_ending(".js")));
}

}  // namespace kg::view
