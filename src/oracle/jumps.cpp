#include "oracle/jumps.hpp"

#include <algorithm>

namespace kg {

Jumps::Jumps(std::span<const double> truth, bool is_integer, int64_t width)
    : truth_(truth),
      is_integer_(is_integer),
      width_(width),
      is_selection_(is_integer && width > 1) {
  note_integers(truth);
}

void Jumps::note_integers(std::span<const double> values) {
  if (!is_integer_ || values.empty()) return;
  const auto [least, most] = std::ranges::minmax(values);
  least_ = std::min(least_, least);
  most_ = std::max(most_, most);
  for (auto at = values.begin(); is_selection_ && at != values.end(); at += width_) {
    std::vector<double> row(at, at + width_);
    std::ranges::sort(row);
    is_selection_ = std::ranges::adjacent_find(row) == row.end();
  }
}

void Jumps::add(std::span<const double> values, std::span<const double> reach, double share) {
  ++runs_;
  note_integers(values);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const double value = values[i];
    const double margin = is_integer_ ? 0 : reach[i] + share * std::abs(value);
    if (!std::isfinite(value + truth_[i] + margin) || std::abs(value - truth_[i]) <= margin)
      continue;
    std::vector<Outcome>& seen = outcomes_[i];
    const auto same = std::ranges::find_if(seen, [&](const Outcome& outcome) {
      return value >= outcome.low && value <= outcome.high;
    });
    if (same != seen.end()) {
      ++same->times;
    } else {
      seen.push_back({value - margin, value + margin});
    }
  }
}

// A result on either side of a jump passes, and nothing in between does. Only an element whose
// outcomes cannot all be listed may lie anywhere in or near their range.
std::vector<std::pair<int64_t, Alternative>> Jumps::by_position(bool is_probe) const {
  // With more than this, some have likely been missed. A probe can make ties of any width.
  const size_t most_outcomes = is_probe && is_selection_ ? 1 : 4;
  std::vector<std::pair<int64_t, Alternative>> all;
  for (const auto& [position, seen] : outcomes_) {
    // An outcome that many runs have met only once speaks of others that they have not met.
    const bool has_rare =
        runs_ >= 32 && seen.size() > 1 && std::ranges::count(seen, 1, &Outcome::times) > 0;
    if (seen.size() <= most_outcomes && !has_rare) {
      for (const Outcome& outcome : seen) all.push_back({position, {outcome.low, outcome.high}});
      continue;
    }
    const double low = std::min(truth_[position], std::ranges::min(seen, {}, &Outcome::low).low);
    const double high = std::max(truth_[position], std::ranges::max(seen, {}, &Outcome::high).high);
    Alternative range{low - (high - low), high + (high - low)};
    if (is_integer_) range = {std::max(range.low, least_), std::min(range.high, most_)};
    all.emplace_back(position, range);
  }
  return all;
}

}  // namespace kg
