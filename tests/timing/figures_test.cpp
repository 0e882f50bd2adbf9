#include "timing/figures.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/process.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

Timing figures_of(const std::vector<TimingSample>& samples) {
  const Case one = parse_single_case(
      R"({"op": "matmul", "params": {"m": 100, "n": 50, "k": 200}, "candidate": "builtin:x"})",
      ".");
  Timing timing{.round = {.samples = samples}, .alpha = 0.01, .original = SideTiming()};
  compute_figures(timing, one.problem, false);
  return timing;
}

TEST(Figures, TheSpeedupIsTheMedianOfRatiosAndRatesComeFromTheOp) {
  const Timing timing = figures_of({{true, 2, 1}, {false, 3, 2}, {true, 40, 4}});
  EXPECT_EQ(timing.round.speedup, 2);
  EXPECT_EQ(timing.candidate.median_ms, 2);
  EXPECT_EQ(timing.candidate.gflops, 1);
  EXPECT_DOUBLE_EQ(timing.candidate.gbytes_per_second, 4 * (20000 + 10000 + 5000) / 2e6);
  EXPECT_EQ(timing.verdict, TimingVerdict::inconclusive);
}

TEST(Figures, MatchAnotherHarnessOnItsOwnSamples) {
  const std::string named = variable("KERNELGATE_SAMPLES");
  const Path folder = named.empty() ? KERNELGATE_SOURCE_DIR "/../shared/samples" : named;
  const Path file = folder / "chunked_prefill_tuning.json";
  if (!std::filesystem::exists(folder))
    GTEST_SKIP() << "no sample result files: set KERNELGATE_SAMPLES";
  const auto results = nlohmann::json::parse(read_file(file));
  int compared = 0;
  for (const char* part : {"tuning", "held_out"}) {
    for (const auto& row : results[part]) {
      for (const auto& entry : row["paired_speedups"]["chunked_over_mlx"].items()) {
        const std::string& phase = entry.key();
        std::vector<TimingSample> samples;
        for (const auto& trial : row["samples"])
          samples.push_back({true, trial["MLX"][phase].get<double>(), trial["chunked"][phase]});
        const Timing timing = figures_of(samples);
        EXPECT_DOUBLE_EQ(timing.round.speedup.value(), entry.value());
        EXPECT_DOUBLE_EQ(timing.candidate.median_ms, row["medians"]["chunked"][phase]);
        EXPECT_DOUBLE_EQ(timing.original.value().median_ms, row["medians"]["MLX"][phase]);
        ++compared;
      }
    }
  }
  EXPECT_EQ(compared, 15);
}

}  // namespace
}  // namespace kg
