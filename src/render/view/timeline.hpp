// Gives the sparklines and charts of `history` one axis of time.
#pragma once

#include "compare/history.hpp"

namespace kg::view {

// Where a history's runs lie along its sparklines and charts. Runs that come once a day lie by
// their dates, so that a night with no run leaves a gap.
class Timeline {
 public:
  explicit Timeline(const std::vector<HistoryRun>& runs);

  double place_of(size_t run) const { return static_cast<double>(places_[run]); }
  // Its date, or else its file's name.
  const std::string& name_of(size_t run) const { return names_[places_[run]]; }
  const std::vector<std::string>& names() const { return names_; }  // by place

  // All are equally long, with a dot where the trend has no value.
  std::string sparkline(const Trend& trend) const;

 private:
  std::vector<size_t> places_;
  std::vector<std::string> names_;
};

}  // namespace kg::view
