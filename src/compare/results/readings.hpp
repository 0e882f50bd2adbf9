// Turns the raw values that a layout finds in one row of another tool's file into measures with
// spreads.
#pragma once

#include "compare/results/file_layout.hpp"
#include "compare/results/path.hpp"

namespace kg {

// Gathers one row's measures. Readings that share a name are repetitions, and are pooled.
class Readings {
 public:
  void take(const MeasureLayout& layout, const JsonPlace& row);

  // Fills in the measures, and fails a passing row that has a false verdict or is over a limit.
  void finish(ResultRow& row) const;

 private:
  struct Pool {
    std::string name;
    MeasureRules rules;
    std::vector<double> values;
    std::vector<std::string> texts;
    std::optional<Interval> spread;
    std::optional<double> deviation;
    std::optional<double> limit;
  };

  Pool& pool_of(const std::string& name, const MeasureLayout& layout, double unit);
  static void take_bounds(Pool& pool, const MeasureLayout& layout, const JsonPlace& row,
                          double unit);
  static Measure summarise(const Pool& pool);

  std::vector<Pool> pools_;
  std::map<std::string, size_t> index_;
};

}  // namespace kg
