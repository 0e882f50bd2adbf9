#include "render/view/document.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "render/view/units.hpp"

namespace kg::view {
namespace {

bool has_text(const Section& section, size_t column) {
  return std::ranges::any_of(section.entries, [&](const Entry& entry) {
    return std::ranges::any_of(entry.lines,
                               [&](const Line& line) { return !line[column].text.empty(); });
  });
}

std::string sentence_of(const Line& line, const Section& section) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < line.size(); ++i) {
    const std::string& title = section.columns[i].title;
    if (!title.empty() && !line[i].text.empty()) parts.push_back(title + ": " + line[i].text);
  }
  return join(parts, ", ");
}

// A trace is a line that ends with a colon, and the indented ones below it. `shown_in` has the id
// of the first entry with each.
std::string without_known_traces(const std::string& text, const Entry& entry,
                                 std::map<std::string, std::string>& shown_in) {
  const std::vector<std::string> lines = split(text, '\n');
  std::vector<std::string> kept;
  for (auto line = lines.begin(); line != lines.end();) {
    const auto end = !line->ends_with(':')
                         ? line + 1
                         : std::find_if(line + 1, lines.end(), [](const std::string& below) {
                             return !below.starts_with("  ");
                           });
    const std::string trace = join({line, end}, "\n");
    const bool is_known =
        end - line > 1 && shown_in.try_emplace(trace, entry.id).first->second != entry.id;
    kept.push_back(is_known ? fmt::format("{} as for {}", *line, shown_in.at(trace)) : trace);
    line = end;
  }
  return join(kept, "\n");
}

}  // namespace

void mark_if_simulated(Document& document, const Params& environment) {
  if (!environment.contains("simulated")) return;
  document.title += " on a simulated GPU";
  document.remarks.emplace_back(
      "The GPU was simulated: nothing ran on a card, and nothing is timed.");
  document.main.columns.push_back({"simulated"});
  for (Entry& entry : document.main.entries) {
    for (Line& line : entry.lines) line.push_back({"true"});
  }
}

std::vector<const Entry*> worst_first(const Section& section) {
  std::vector<const Entry*> entries;
  for (const Tone tone : {Tone::bad, Tone::warning, Tone::good, Tone::muted}) {
    for (const Entry& entry : section.entries) {
      if (tone_of(entry) == tone) entries.push_back(&entry);
    }
  }
  return entries;
}

std::vector<size_t> shown_columns(const Section& section) {
  std::vector<size_t> shown;
  for (size_t i = 0; i < section.columns.size(); ++i) {
    if (!section.columns[i].title.empty() && has_text(section, i)) shown.push_back(i);
  }
  return shown;
}

std::string status_totals(const Section& section) {
  std::map<Tone, size_t> counts;
  for (const Entry& entry : section.entries) ++counts[tone_of(entry)];
  const size_t warned = counts[Tone::warning];
  std::string text =
      fmt::format("{}: {} passed", count_of(section.entries.size(), section.id_title),
                  counts[Tone::good] + warned);
  if (warned > 0) text += fmt::format(" ({} with warnings)", warned);
  if (counts[Tone::bad] > 0) text += fmt::format(", {} failed", counts[Tone::bad]);
  if (counts[Tone::muted] > 0) text += fmt::format(", {} skipped", counts[Tone::muted]);
  return text;
}

std::string verdict_word(std::optional<RunStatus> status) {
  if (!status) return "SUMMARY";
  if (status == RunStatus::passed) return "PASSED";
  return status == RunStatus::failed ? "FAILED" : "INCOMPLETE";
}

std::string heading_of(const Note& note) {
  return note.context.empty() ? note.kind : note.kind + " (" + note.context + ")";
}

Tone tone_of(CaseStatus status) {
  if (status == CaseStatus::passed) return Tone::good;
  return status == CaseStatus::failed ? Tone::bad : Tone::muted;
}

Tone tone_of(std::optional<RunStatus> status) {
  if (!status) return Tone::muted;
  if (status == RunStatus::passed) return Tone::good;
  return status == RunStatus::failed ? Tone::bad : Tone::warning;
}

Tone tone_of(const Entry& entry) {
  const bool warns =
      std::ranges::any_of(entry.notes, [](const Note& note) { return note.tone == Tone::warning; });
  return entry.status == CaseStatus::passed && warns ? Tone::warning : tone_of(entry.status);
}

std::string Notice::others_text() const {
  return others == 0 ? "" : fmt::format(" and {} more", others);
}

std::vector<Notice> notices_of(const Section& section) {
  std::vector<Notice> notices;
  std::map<std::string, size_t> places;
  std::map<CaseStatus, std::map<std::string, std::string>> shown_in;  // as formats sort by status
  for (const Entry& entry : section.entries) {
    const bool has_repro = entry.status == CaseStatus::failed && !entry.repro.empty();
    if (entry.notes.empty() && !has_repro) continue;
    std::string words;
    for (const Note& note : entry.notes) words += heading_of(note) + note.text + note.case_file;
    const size_t place = entry.status == CaseStatus::failed
                             ? notices.size()
                             : places.try_emplace(words, notices.size()).first->second;
    if (place == notices.size()) {
      for (Note& note : notices.emplace_back(Notice{entry}).entry.notes)
        note.text = without_known_traces(note.text, entry, shown_in[entry.status]);
    } else {
      ++notices[place].others;
    }
  }
  return notices;
}

std::string account_of(const Entry& entry, const Section& section) {
  std::vector<std::string> lines;
  for (const Note& note : entry.notes) {
    lines.push_back(heading_of(note) + ": " + note.text);
    if (!note.case_file.empty()) lines.push_back("smallest case that fails: " + note.case_file);
  }
  if (entry.notes.empty()) {
    for (const Line& line : entry.lines) lines.push_back(sentence_of(line, section));
  }
  if (!entry.repro.empty()) lines.push_back("repro: " + entry.repro);
  if (!entry.bisect.empty()) lines.push_back("to find the commit:\n" + entry.bisect);
  return join(lines, "\n");
}

}  // namespace kg::view
