#include "stats/change_points.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "base/random.hpp"

namespace kg {
namespace {

constexpr double least_step = 0.015;
constexpr int trials = 2000;

// The logarithms of nightly times with 1% noise.
std::vector<double> flat_nights(size_t count, Random& random) {
  std::vector<double> nights(count);
  for (double& night : nights) {
    const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
    night = 0.01 * radius * std::cos(2 * std::numbers::pi * random.uniform());
  }
  return nights;
}

void raise_from(std::vector<double>& nights, size_t first, double step) {
  for (size_t i = first; i < nights.size(); ++i) nights[i] += step;
}

std::vector<size_t> steps_in(const std::vector<double>& nights) {
  std::vector<size_t> indices;
  for (const ChangePoint& point : find_change_points(nights, least_step)) {
    indices.push_back(point.index);
  }
  return indices;
}

TEST(ChangePoints, FindsThreePercentInOnePercentNoiseWithinFiveNights) {
  Random random(1);
  for (const size_t quiet : {30, 60, 95}) {
    int found = 0;
    for (int trial = 0; trial < trials; ++trial) {
      std::vector<double> nights = flat_nights(quiet + 5, random);
      raise_from(nights, quiet, std::log(1.03));
      bool seen = false;
      for (; !seen && nights.size() > quiet; nights.pop_back()) {  // as read on each of the five
        const std::vector<size_t> steps = steps_in(nights);
        seen = steps.size() == 1 && steps[0] + 2 >= quiet;
      }
      found += seen;
    }
    RecordProperty("found_after_" + std::to_string(quiet), found);
    EXPECT_GE(found, trials * 95 / 100) << "after " << quiet << " quiet nights";
  }
}

TEST(ChangePoints, AlarmsOnUnderOneFlatSeriesInAHundred) {
  Random random(2);
  for (const size_t length : {10, 30, 100}) {
    int alarms = 0;
    for (int trial = 0; trial < trials; ++trial) {
      alarms += !steps_in(flat_nights(length, random)).empty();
    }
    RecordProperty("alarms_in_" + std::to_string(length), alarms);
    EXPECT_LT(alarms, trials / 100) << length << " nights";
  }
}

TEST(ChangePoints, FindsAStepThatWasUndoneAndASmallOneBesideIt) {
  Random random(3);
  std::vector<double> nights = flat_nights(100, random);
  raise_from(nights, 40, 0.7);
  raise_from(nights, 44, -0.7);
  raise_from(nights, 80, 0.06);
  EXPECT_EQ(steps_in(nights), (std::vector<size_t>{40, 44, 80}));
}

TEST(ChangePoints, OneOrTwoBadNightsAreNoStep) {
  Random random(4);
  std::vector<double> nights = flat_nights(60, random);
  for (const size_t night : {0, 20, 21, 59}) nights[night] += 0.5;
  EXPECT_TRUE(steps_in(nights).empty());
}

TEST(ChangePoints, CopesWithSeriesThatHaveNoNoise) {
  EXPECT_TRUE(steps_in({}).empty());
  EXPECT_TRUE(steps_in(std::vector<double>(50, 0.1)).empty());
  EXPECT_EQ(steps_in({1, 1, 1, 2, 2, 2}), std::vector<size_t>{3});
}

}  // namespace
}  // namespace kg
