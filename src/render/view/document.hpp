// Defines what a person is shown, in no particular format. A view turns a report, a diff or a
// history into a Document, and each renderer writes any Document. Its strings are raw: renderers
// escape them.
#pragma once

#include <functional>

#include "model/report.hpp"

namespace kg::view {

enum class Tone : uint8_t { plain, good, warning, bad, muted };

struct Cell {
  std::string text;
  Tone tone = Tone::plain;
  std::optional<double> number;      // unrounded, for sorting and for CSV
  std::optional<Interval> interval;  // around a speed-up
};

using Line = std::vector<Cell>;

struct Column {
  std::string key;    // its name in CSV, with the unit of its numbers
  std::string title;  // empty for a column that only CSV has
  bool numeric = false;
};

struct Note {
  Tone tone = Tone::plain;
  std::string kind;     // "mismatch"
  std::string context;  // "candidate, out"
  std::string text;
  std::string case_file;
  std::optional<ErrorMap> map;
};

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;
  std::vector<Point> points;
};

struct Mark {
  double x = 0;
  std::string label;
  Tone tone = Tone::bad;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string unit;          // of y: "ms", "bytes", "x", or empty
  bool logarithmic = false;  // both axes
  bool joined = true;
  std::vector<Series> series;
  std::vector<Mark> marks;
};

// One case, or one row of another tool's file.
struct Entry {
  std::string id;
  CaseStatus status = CaseStatus::passed;
  std::vector<Line> lines;  // its part of the table: none when there is nothing to say
  std::vector<Note> notes;
  std::string repro;
  double seconds = 0;
  std::vector<Chart> charts;
  std::string bisect;  // a command, like `repro`
};

// A table. Each line is the entry's id and then one cell a column.
struct Section {
  std::string title;
  std::string id_title = "case";
  std::vector<Column> columns;
  std::vector<Entry> entries;
};

struct FactList {
  std::string title;
  Params facts;
};

struct Document {
  std::string title;
  std::optional<RunStatus> status;  // absent when it judges nothing
  std::string totals;
  std::vector<std::string> remarks;
  Section main;  // all that JUnit and CSV hold
  std::vector<Section> further;
  std::vector<FactList> background;     // for the HTML page
  std::vector<std::string> tick_names;  // for charts over runs: what x = 0, 1, ... stand for
  std::function<std::string()> json;
  std::string commits;        // which were compared; empty if that is not known
  std::vector<Chart> charts;  // what the HTML page opens on
  bool has_waivers = false;   // the totals count passes that have left a check out
};

// If the environment is the CUDA simulator's, makes a finished document say so in every format.
void mark_if_simulated(Document& document, const Params& environment);

// Failures and then warnings, each in their own order.
std::vector<const Entry*> worst_first(const Section& section);

// The columns that people see: those with a title and some text.
std::vector<size_t> shown_columns(const Section& section);

// "3 cases: 2 passed (1 with warnings), 1 failed"
std::string status_totals(const Section& section);

std::string verdict_word(std::optional<RunStatus> status);  // "PASSED"

// "mismatch (candidate, out)"
std::string heading_of(const Note& note);

// The worst of its status and its notes.
Tone tone_of(const Entry& entry);
Tone tone_of(CaseStatus status);
Tone tone_of(std::optional<RunStatus> status);

// An entry with notes, which stands for all those with the very same ones. Each failure stands
// alone.
struct Notice {
  Entry entry;  // without the tracebacks that an earlier notice has shown
  size_t others = 0;

  std::string others_text() const;  // " and 3 more", or nothing
};

std::vector<Notice> notices_of(const Section& section);

// Its notes and repro line as plain text, or its lines of the table when it has no notes.
std::string account_of(const Entry& entry, const Section& section);

}  // namespace kg::view
