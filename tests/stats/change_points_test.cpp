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

TEST(ChangePoints, TellsACreepFromAStep) {
  Random random(5);
  int drifts = 0;
  int steps = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> creeping = flat_nights(31, random);
    std::vector<double> stepping = flat_nights(31, random);
    for (size_t night = 10; night < 21; ++night) raise_from(creeping, night, 0.015);
    raise_from(stepping, 15, 0.05);
    const auto crept = find_change_points(creeping, least_step, 0.1);
    const auto stepped = find_change_points(stepping, least_step, 0.1);
    drifts += crept.size() == 1 && crept[0].last > crept[0].index &&
              std::abs(crept[0].after - crept[0].before - 0.165) < 0.02;
    steps += stepped.size() == 1 && stepped[0].last == stepped[0].index;
  }
  RecordProperty("drifts", drifts);
  RecordProperty("steps", steps);
  EXPECT_GE(drifts, trials * 95 / 100);
  EXPECT_GE(steps, trials * 95 / 100);
}

TEST(ChangePoints, AGrossJumpCountsForOneNight) {
  const auto points = find_change_points(std::vector<double>{0, 0, 9, 1, 1}, least_step, 2);
  ASSERT_EQ(points.size(), 2);
  EXPECT_EQ(points[0].after, 9);
  EXPECT_EQ(points[1].after, 1);
}

TEST(ChangePoints, CopesWithSeriesThatHaveNoNoise) {
  EXPECT_TRUE(steps_in({}).empty());
  EXPECT_TRUE(steps_in(std::vector<double>(50, 0.1)).empty());
  EXPECT_EQ(steps_in({1, 1, 1, 2, 2, 2}), std::vector<size_t>{3});
}

}  // namespace
}  // namespace kg
