#include "timing/stopping.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "base/random.hpp"
#include "timing/figures.hpp"

namespace kg {
namespace {

// The factor by which a placement stretches one side's time.
using Luck = std::function<double(Random&)>;

double slight(Random& random) { return 1 + 0.005 * random.uniform(); }
double spread(Random& random) { return 1 + 0.2 * random.uniform(); }
double two_speeds(Random& random) { return slight(random) * (random.below(2) == 0 ? 1 : 1.25); }

struct Simulated {
  TimingVerdict verdict = TimingVerdict::inconclusive;
  int64_t placements = 0;
};

Simulated simulate(const Luck& luck, double slowdown, double placement_s, Random& random,
                   double tolerated = 2) {
  Timing timing{.alpha = 0.01, .max_slowdown = tolerated, .original = SideTiming()};
  for (int64_t count = 1;; ++count) {
    timing.round.samples.push_back({true, luck(random), luck(random) * slowdown, count});
    compute_speedup(timing.round, timing.alpha);
    const double seconds = placement_s * static_cast<double>(count);
    if (is_enough(timing, false, {3, true}, {count, seconds, seconds / 2}))
      return {timing_verdict(timing.round.speedup_interval.value(), tolerated), count};
  }
}

class WithLuck : public testing::TestWithParam<Luck> {};
INSTANTIATE_TEST_SUITE_P(Stopping, WithLuck, testing::Values(slight, spread, two_speeds));

TEST_P(WithLuck, EqualKernelsRarelyGetAVerdictWhateverAPlacementCosts) {
  Random random(1);
  for (const double placement_s : {0.05, 1.0, 30.0}) {
    int wrong = 0;
    for (int trial = 0; trial < 500; ++trial) {
      const TimingVerdict verdict = simulate(GetParam(), 1, placement_s, random).verdict;
      wrong += verdict == TimingVerdict::slower || verdict == TimingVerdict::faster ? 1 : 0;
    }
    EXPECT_LE(wrong, 5) << placement_s;
  }
}

TEST_P(WithLuck, AGrossSlowdownIsTimedUntilItIsKnownToPassAGrossLimit) {
  Random random(3);
  for (int trial = 0; trial < 100; ++trial)
    EXPECT_EQ(simulate(GetParam(), 4, 0.01, random, 200).verdict, TimingVerdict::slower);
}

TEST_P(WithLuck, TwiceTheTimeIsFoundInFewPlacementsEitherWay) {
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    const Simulated slower = simulate(GetParam(), 2, 0.01, random);
    const Simulated faster = simulate(GetParam(), 0.5, 0.01, random);
    EXPECT_EQ(slower.verdict, TimingVerdict::slower);
    EXPECT_EQ(faster.verdict, TimingVerdict::faster);
    EXPECT_LE(std::max(slower.placements, faster.placements), 11);
  }
}

TEST(Stopping, CostlyPlacementsAreFewUnlessTheyLookSlower) {
  Random random(3);
  EXPECT_EQ(simulate(slight, 1, 30, random).placements, 3);
  EXPECT_EQ(simulate(slight, 1.1, 30, random).verdict, TimingVerdict::slower);
}

TEST(FewRatios, TheIntervalHoldsANormalMeanAtEveryLookAndIsAlikeBothWays) {
  Random random(4);
  int misses = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> ratios;
    std::vector<double> inverses;
    bool missed = false;
    while (ratios.size() < 10) {
      double normal = -6;
      for (int i = 0; i < 12; ++i) normal += random.uniform();
      inverses.push_back(1 / ratios.emplace_back(std::exp(0.2 * normal)));
      const Interval interval = ratio_interval(ratios, 0.01);
      missed = missed || interval.low > 1 || interval.high < 1;
      ASSERT_EQ(std::isfinite(interval.high), ratios.size() >= 3);
      ASSERT_NEAR(interval.low, 1 / ratio_interval(inverses, 0.01).high, 1e-9);
    }
    misses += missed ? 1 : 0;
  }
  EXPECT_LE(misses, 20);
}

}  // namespace
}  // namespace kg
