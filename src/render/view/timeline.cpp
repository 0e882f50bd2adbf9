#include "render/view/timeline.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

namespace kg::view {
namespace {

constexpr size_t date_length = 10;
constexpr std::time_t seconds_a_day = 86400;
constexpr size_t longest_sparkline = 40;

// Each run's day; none unless they are about one a day.
std::vector<std::time_t> days_of(const std::vector<HistoryRun>& runs) {
  std::vector<std::time_t> days;
  for (const HistoryRun& run : runs) {
    std::tm date{};
    if (::strptime(run.created_at.c_str(), "%Y-%m-%d", &date) == nullptr) return {};
    const std::time_t day = ::timegm(&date) / seconds_a_day;
    if (!days.empty() && day < days.back()) return {};
    days.push_back(day);
  }
  return !days.empty() && days.back() - days.front() < 2 * std::ssize(days)
             ? days
             : std::vector<std::time_t>();
}

}  // namespace

Timeline::Timeline(const std::vector<HistoryRun>& runs) {
  const std::vector<std::time_t> days = days_of(runs);
  for (size_t i = 0; i < runs.size(); ++i) {
    for (std::time_t day = days.empty() || i == 0 ? 0 : days[i - 1] + 1; day > 0 && day < days[i];
         ++day)
      names_.push_back(fmt::format("{:%Y-%m-%d}", fmt::gmtime(day * seconds_a_day)));
    places_.push_back(names_.size());
    const HistoryRun& run = runs[i];
    names_.push_back(run.created_at.empty() ? Path(run.file).filename().string()
                                            : run.created_at.substr(0, date_length));
  }
}

std::string Timeline::sparkline(const Trend& trend) const {
  constexpr std::array<std::string_view, 8> bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  // A bar that stands for several runs shows the worst, which must not be averaged away.
  std::vector<std::optional<double>> levels(std::min(names_.size(), longest_sparkline));
  const double sign = trend.rules.better == Better::lower ? 1 : -1;
  for (size_t i = 0; i < trend.runs.size(); ++i) {
    std::optional<double>& level = levels[places_[trend.runs[i]] * levels.size() / names_.size()];
    if (!level || sign * trend.values[i] > sign * *level) level = trend.values[i];
  }
  // Its height spans at least 6% of the level, so that noise looks flat.
  const auto [low, high] = std::ranges::minmax(trend.values);
  const double span = std::max({high - low, 0.06 * high, 1e-300});
  std::string line;
  for (const std::optional<double>& level : levels)
    line += level ? bars[static_cast<size_t>((*level - low) / span * 7.99)] : "·";
  return line;
}

}  // namespace kg::view
