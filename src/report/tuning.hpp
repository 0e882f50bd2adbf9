// Scores the settings of a tuning run and picks the best. `tune` and `verify` share it, so that
// they choose alike.
#pragma once

#include <span>

#include "model/report.hpp"

namespace kg {

// What makes one setting better than another.
class Criterion {
 public:
  // "time", "speedup", "PHASE" for that phase's time, or "PHASE.speedup". Empty is "time".
  explicit Criterion(const std::string& text);

  std::string name() const;
  std::string rule() const;  // in words
  const std::string& phase() const { return phase_; }
  bool is_speedup() const { return speedup_; }

  // Of one setting's results; none when no case was timed. Throws Error when a timed case lacks
  // the figure.
  std::optional<double> score(std::span<const CaseResult> results) const;

 private:
  double figure(const CaseResult& result) const;

  std::string phase_;  // empty for the whole call
  bool speedup_ = false;
};

// The setting with the best score, and the first of them on a tie.
std::optional<Params> choose(std::span<const TunedSetting> settings, const Criterion& criterion);

constexpr std::string_view tie_break_rule =
    "the smaller setting: params by name, numbers rising, other values as listed";

}  // namespace kg
