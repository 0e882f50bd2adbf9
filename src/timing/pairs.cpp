#include "timing/pairs.hpp"

#include <algorithm>

#include "timing/figures.hpp"

namespace kg {

std::unique_ptr<Trial> Pairs::new_values() {
  return timing_.values == "new" ? oracle_.redrawn_for_timing(random_.next()) : nullptr;
}

std::vector<Side> Pairs::next_order() {
  std::vector<Side> order = sampler_.sides();
  if (next_leader_ ? next_leader_ != order.front() : random_.below(2) == 0)
    std::ranges::reverse(order);
  next_leader_ = next_leader_ ? std::nullopt : std::optional(order.back());
  return order;
}

Pair Pairs::take() {
  ++count_;
  sampler_.start_pair(timing_.inner);
  const std::unique_ptr<Trial> values = new_values();
  const std::vector<Side> order = next_order();
  std::map<Side, std::vector<double>> ms;
  bool throttled = false;
  std::optional<Side> unheld;
  const auto times_of = [&](Side side, Sampler::Sample sample) {
    throttled = throttled || sample.throttled;
    if (sample.unheld) unheld = side;
    return std::move(sample.ms);
  };
  for (const Side side : order) {
    ms[side] =
        times_of(side, values ? sampler_.take_on(side, *values, false) : sampler_.take(side));
  }
  if (values) sampler_.spot_check(*values);
  for (const Side side : order) {
    if (!times_passes(timing_)) break;
    const double both = ms[side].back();
    const double forward = times_of(side, sampler_.take_forward(side)).back();
    // Noise can make the difference negative.
    ms[side] = {forward, std::max(both - forward, both / 1000), both};
  }
  if (unheld) {
    // Now and then a hold expires because the host was busy, or a module was loaded.
    ++unheld_count_;
    if (unheld_count_ >= 3 && 10 * unheld_count_ > count_) throw CannotHold{*unheld, timing_.inner};
    return take();
  }
  if (throttled) return {};

  // A clock can read the same twice, and a ratio needs more than zero.
  const double least_ms = 1e-6 / static_cast<double>(timing_.inner);
  Pair pair(ms[Side::candidate].size(), {order.front() == Side::original});
  for (size_t i = 0; i < pair.size(); ++i) {
    pair[i].candidate_ms = std::max(ms[Side::candidate][i], least_ms);
    if (timing_.original) pair[i].original_ms = std::max(ms[Side::original][i], least_ms);
  }
  return pair;
}

}  // namespace kg
