#include "stats/paired.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "base/random.hpp"
#include "stats/quantile.hpp"

namespace kg {
namespace {

constexpr double alpha = 0.01;

// The factor by which a machine stretches the call that it runs at a given moment.
using Noise = std::function<double(Random&, int moment)>;

double jitter(Random& random, int /*moment*/) { return 1 + 0.04 * random.uniform(); }
double outliers(Random& random, int moment) {
  return jitter(random, moment) * (random.below(5) == 0 ? 1 + 30 * random.uniform() : 1);
}
double drift(Random& random, int moment) {
  return jitter(random, moment) * std::exp(moment / 30.0);
}
double coarse_clock(Random& random, int moment) {
  return std::round(40 * jitter(random, moment)) / 40;
}

double next_ratio(const Noise& noise, double slowdown, int pair, Random& random) {
  const bool original_first = random.below(2) == 0;
  const double original = noise(random, 2 * pair + (original_first ? 0 : 1));
  return original / (noise(random, 2 * pair + (original_first ? 1 : 0)) * (1 + slowdown));
}

// Looks after every pair, and stops at the first look that settles it.
TimingVerdict decide(const Noise& noise, double slowdown, Random& random) {
  std::vector<double> ratios;
  Interval interval;
  for (int pair = 0; pair < 1000; ++pair) {
    ratios.push_back(next_ratio(noise, slowdown, pair, random));
    if (pair % 5 != 0) continue;
    interval = median_interval(ratios, alpha);
    if (is_settled(interval, 2)) break;
  }
  return timing_verdict(interval, 2);
}

class UnderNoise : public testing::TestWithParam<Noise> {};
INSTANTIATE_TEST_SUITE_P(Paired, UnderNoise,
                         testing::Values(jitter, outliers, drift, coarse_clock));

TEST_P(UnderNoise, TheIntervalHoldsTheTruthAtEveryLookAtOnce) {
  constexpr int trials = 400;
  constexpr double loose_alpha = 0.1;  // so that a breach of it would show in this many trials
  Random random(1);
  int misses = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> ratios;
    bool missed = false;
    for (int pair = 0; pair < 120 && !missed; ++pair) {
      ratios.push_back(next_ratio(GetParam(), 0, pair, random));
      const Interval interval = median_interval(ratios, loose_alpha);
      missed = interval.low > 1 || interval.high < 1;
    }
    misses += static_cast<int>(missed);
  }
  EXPECT_LE(misses, loose_alpha * trials);
}

TEST_P(UnderNoise, EqualKernelsAreNeverSlowerAndASlowdownIsFound) {
  Random random(2);
  for (int trial = 0; trial < 20; ++trial) {
    EXPECT_NE(decide(GetParam(), 0, random), TimingVerdict::slower);
    EXPECT_EQ(decide(GetParam(), 0.08, random), TimingVerdict::slower);
    EXPECT_EQ(decide(GetParam(), -0.08, random), TimingVerdict::faster);
  }
}

TEST(Paired, ElevenPairsAreTheFewestThatDecide) {
  EXPECT_EQ(ample_count(alpha), 11);
  const auto verdict = [](size_t pairs) {
    return timing_verdict(median_interval(std::vector(pairs, 0.5), alpha), 2);
  };
  EXPECT_EQ(verdict(10), TimingVerdict::inconclusive);
  EXPECT_EQ(verdict(11), TimingVerdict::slower);
}

TEST(Paired, TiesGiveAnIntervalOfOnePoint) {
  const Interval interval = median_interval(std::vector(50, 1.0), alpha);
  EXPECT_EQ(interval.low, 1);
  EXPECT_EQ(interval.high, 1);
  EXPECT_EQ(timing_verdict(interval, 0), TimingVerdict::same);
}

TEST(Paired, SlowerNeedsTheWholeIntervalBeyondTheLimit) {
  EXPECT_EQ(timing_verdict({0.90, 0.98}, 2), TimingVerdict::slower);
  EXPECT_EQ(timing_verdict({0.90, 0.99}, 2), TimingVerdict::inconclusive);
  EXPECT_EQ(timing_verdict({0.985, 0.99}, 2), TimingVerdict::same);
  EXPECT_EQ(timing_verdict({0.99, 1.50}, 2), TimingVerdict::same);
  EXPECT_EQ(timing_verdict({1.02, 1.50}, 2), TimingVerdict::faster);
}

TEST(Paired, TheEstimatedPairsAreEnoughToSettle) {
  const std::vector<double> pattern{0.9, 1, 1, 0.9, 1};
  const int64_t needed = count_to_settle(pattern, alpha, 2);
  std::vector<double> ratios;
  while (std::ssize(ratios) < needed) ratios.insert(ratios.end(), pattern.begin(), pattern.end());
  EXPECT_EQ(timing_verdict(median_interval(ratios, alpha), 2), TimingVerdict::same);
  EXPECT_EQ(count_to_settle({0.9, 1}, alpha, 2), 0);
}

TEST(Quantile, InterpolatesAsNumPyDoes) {
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(quantile({4, 1, 3, 2}, 0.25), 1.75);
  EXPECT_EQ(quantile({7}, 0.75), 7);
  EXPECT_TRUE(std::isnan(median({})));
}

}  // namespace
}  // namespace kg
