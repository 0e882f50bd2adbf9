// Defines the common form that `diff` and `history` work on: named rows of measures, from our
// reports or another tool's.
#pragma once

#include "report/metrics.hpp"

namespace kg {

enum class MeasureKind : uint8_t {
  verdict,  // 1 or 0
  digest,
  exact,  // any other text that should not change
  error,
  time,  // milliseconds, not paired with anything
  rate,  // work a second, likewise
  speedup,
  memory,  // bytes
  score,   // any other number that is better one way
  metric,  // a number that is better neither way
};

inline bool is_text(MeasureKind kind) {
  return kind == MeasureKind::digest || kind == MeasureKind::exact;
}

inline bool is_unpaired(MeasureKind kind) {
  return kind == MeasureKind::time || kind == MeasureKind::rate;
}

// How a measure is compared, whatever its value.
struct MeasureRules {
  MeasureKind kind = MeasureKind::score;
  Better better = Better::lower;
  double floor = 0;             // values up to this count as equal
  std::optional<double> noise;  // percent; replaces the least change that is reported
  bool advisory = false;        // its changes are reported, but are never regressions
  bool listed = true;           // false keeps it out of `show` and `history`
};

struct Measure {
  std::string name;
  MeasureRules rules;
  double value = 0;
  std::string text;                // for a digest or an exact value
  std::optional<Interval> spread;  // a speed-up's interval, else quartiles or one deviation
  // What the value is relative to. When that changes, a change in the value is only advisory.
  std::string basis;
};

struct ResultRow {
  std::string id;
  CaseStatus status = CaseStatus::passed;
  std::string reason;  // why it failed or was skipped
  std::string repro;
  std::vector<Measure> measures;
  Params work;  // its params and shapes; figures for other work cannot be compared
  // The rest is of our own reports.
  Params settings;        // each side's own params
  std::string candidate;  // these two are keys of ResultSet::kernels
  std::string original;
  bool is_unchanged = false;  // both sides ran the same code
  bool is_accepted = false;   // it passed with a slowdown that is meant
  bool is_unmended = false;   // it passed untimed, and was slower when it was last timed
};

struct ResultSet {
  std::string file;
  std::string tool;
  std::string created_at;
  std::string revision;
  std::optional<Shard> shard;
  std::vector<std::string> incomplete_reasons;
  Params environment;
  std::map<std::string, KernelRecord> kernels;  // of our own reports
  std::vector<ResultRow> rows;                  // with distinct ids
  Params hardware;
  size_t rows_left_out = 0;      // by the layout
  bool lacks_unit = false;       // so nothing says whether its metrics are better high or low
  std::optional<int64_t> night;  // its number, if `sweep --history` wrote it
};

std::span<const std::string> measure_kind_names();
Value value_of(const Measure& measure);

// The kernel of that key; one with no fields if there is none.
const KernelRecord& kernel_in(const ResultSet& results, const std::string& key);

ResultSet results_of(const Report& report);

std::string to_json(const ResultSet& results);

}  // namespace kg
