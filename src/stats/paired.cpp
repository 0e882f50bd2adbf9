#include "stats/paired.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace kg {
namespace {

// A value can be the true median only if the ratios fall on either side of it like tosses of a fair
// coin, so an outlier counts as one toss. After h heads in n tosses, the evidence against a fair
// coin is 2^n h! (n - h)! / (n + 1)!: the likelihood under a uniformly unknown bias, over the fair
// one. Under a fair coin it is a martingale, so by Ville's inequality it ever reaches 1 / alpha
// with probability at most alpha.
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

// Moving the same code within its library is worth up to about 1%, which is no speed-up.
constexpr double faster_above = 1.01;
// A few ratios can agree by luck, so their deviation is taken to be at least this.
constexpr double least_deviation = 0.01;
// A kernel can have two speeds this far apart, and under five ratios may all miss one of them.
constexpr double two_speeds = 1.5;

// The half-width of Lai's confidence sequence for a normal mean of unknown variance, in deviations.
// Its prior on the effect is wide, which suits the large differences that few ratios can show.
double student_radius(double count, double alpha) {
  constexpr double prior_count = 0.01;
  const double bound = std::pow(alpha * alpha * prior_count / (count + prior_count), 1 / count);
  const double share = (1 - bound) * (count + prior_count) / count;
  return share < 1 ? std::sqrt(share / (1 - share)) : INFINITY;
}

}  // namespace

std::string_view name_of(TimingVerdict verdict) {
  constexpr std::array names{"faster", "same", "slower", "inconclusive"};
  return names[static_cast<size_t>(verdict)];
}

int64_t ample_count(double alpha) {
  return first_true(1, 2000, [&](int64_t count) { return rejects_fair_coin(0, count, alpha); });
}

int64_t least_count(double alpha) {
  return first_true(1, ample_count(alpha),
                    [&](int64_t count) { return std::isfinite(student_radius(count, alpha)); });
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

Interval ratio_interval(const std::vector<double>& ratios, double alpha) {
  if (std::ssize(ratios) >= ample_count(alpha) || std::ssize(ratios) < least_count(alpha))
    return median_interval(ratios, alpha);
  const auto count = static_cast<double>(ratios.size());
  double mean = 0;
  double variance = 0;
  for (const double ratio : ratios) mean += std::log(ratio) / count;
  for (const double ratio : ratios) variance += std::pow(std::log(ratio) - mean, 2) / count;
  const double radius =
      student_radius(count, alpha) * std::max(std::sqrt(variance), least_deviation);
  const double leeway = count < 5 ? two_speeds : 1;
  return {std::exp(mean - radius) / leeway, std::exp(mean + radius) * leeway};
}

TimingVerdict timing_verdict(const Interval& speedup, double max_slowdown) {
  if (speedup.high < slower_below(max_slowdown)) return TimingVerdict::slower;
  if (speedup.low > faster_above) return TimingVerdict::faster;
  if (speedup.low >= slower_below(max_slowdown)) return TimingVerdict::same;
  return TimingVerdict::inconclusive;
}

double compounded(double first, double second) {
  return std::round(10 * (first + second + first * second / 100)) / 10;
}

bool is_settled(const Interval& speedup, double max_slowdown) {
  const TimingVerdict verdict = timing_verdict(speedup, max_slowdown);
  if (verdict == TimingVerdict::same) return speedup.high <= faster_above;
  return verdict != TimingVerdict::inconclusive;
}

int64_t count_to_settle(const std::vector<double>& ratios, double alpha, double max_slowdown) {
  constexpr int64_t hopeless = 10'000'000;
  if (ratios.empty()) return ample_count(alpha);
  const auto slow = std::ranges::count_if(
      ratios, [limit = slower_below(max_slowdown)](double ratio) { return ratio < limit; });
  const double share = static_cast<double>(slow) / static_cast<double>(ratios.size());
  const int64_t needed = first_true(
      1, hopeless, [&](int64_t count) { return rejects_fair_coin(share * count, count, alpha); });
  return needed == hopeless ? 0 : needed;
}

}  // namespace kg
