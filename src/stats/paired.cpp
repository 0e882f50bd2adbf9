#include "stats/paired.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace kg {
namespace {

// The evidence against a fair coin after `heads` in `tosses`: the likelihood under a uniformly
// unknown bias, over the fair one. Under a fair coin it is a martingale, so by Ville's inequality
// it ever reaches 1 / alpha with probability at most alpha.
bool rejects_fair_coin(double heads, double tosses, double alpha) {
  const double log_evidence = std::lgamma(heads + 1) + std::lgamma(tosses - heads + 1) -
                              std::lgamma(tosses + 2) + tosses * std::numbers::ln2;
  return log_evidence >= -std::log(alpha);
}

// The least n in [low, high] for which a monotone test holds, or high.
template <typename Test>
int64_t first_true(int64_t low, int64_t high, Test test) {
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (test(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

double slower_below(double max_slowdown) { return 1 / (1 + max_slowdown / 100); }

// Two processes running the same code differ by up to about 1%, which is no speed-up.
constexpr double faster_above = 1.01;

}  // namespace

std::string_view name_of(TimingVerdict verdict) {
  constexpr std::array names{"faster", "same", "slower", "inconclusive"};
  return names[static_cast<size_t>(verdict)];
}

int64_t minimum_pairs(double alpha) {
  return first_true(1, 2000, [&](int64_t pairs) { return rejects_fair_coin(0, pairs, alpha); });
}

Interval median_interval(std::vector<double> ratios, double alpha) {
  const auto count = std::ssize(ratios);
  // A value with fewer than `trimmed` ratios on one side of it cannot be the median.
  const int64_t trimmed = first_true(
      0, count / 2, [&](int64_t beyond) { return !rejects_fair_coin(beyond, count, alpha); });
  if (trimmed == 0) return {0, INFINITY};
  std::ranges::sort(ratios);
  return {ratios[trimmed - 1], ratios[count - trimmed]};
}

TimingVerdict timing_verdict(const Interval& speedup, double max_slowdown) {
  if (speedup.high < slower_below(max_slowdown)) return TimingVerdict::slower;
  if (speedup.low > faster_above) return TimingVerdict::faster;
  if (speedup.low >= slower_below(max_slowdown)) return TimingVerdict::same;
  return TimingVerdict::inconclusive;
}

bool is_settled(const Interval& speedup, double max_slowdown) {
  const TimingVerdict verdict = timing_verdict(speedup, max_slowdown);
  if (verdict == TimingVerdict::same) return speedup.high <= faster_above;
  return verdict != TimingVerdict::inconclusive;
}

int64_t pairs_to_settle(const std::vector<double>& ratios, double alpha, double max_slowdown) {
  constexpr int64_t hopeless = 10'000'000;
  if (ratios.empty()) return minimum_pairs(alpha);
  const auto slow = std::ranges::count_if(
      ratios, [limit = slower_below(max_slowdown)](double ratio) { return ratio < limit; });
  const double share = static_cast<double>(slow) / static_cast<double>(ratios.size());
  const int64_t pairs = first_true(
      1, hopeless, [&](int64_t count) { return rejects_fair_coin(share * count, count, alpha); });
  return pairs == hopeless ? 0 : pairs;
}

}  // namespace kg
