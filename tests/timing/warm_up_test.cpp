#include "timing/warm_up.hpp"

#include <gtest/gtest.h>

namespace kg {
namespace {

std::vector<Pair> cold_then_warm(size_t cold, size_t warm) {
  const auto pair = [](double candidate_ms) {
    TimingSample sample;
    sample.original_ms = 0.9;
    sample.candidate_ms = candidate_ms;
    return Pair{sample};
  };
  std::vector<Pair> series(cold, pair(3));
  series.resize(cold + warm, pair(0.3));
  return series;
}

TEST(WarmUp, OneInterruptedSampleKeepsNoColdPair) {
  EXPECT_EQ(count_cold_pairs(cold_then_warm(17, 13)), 17);
  for (size_t interrupted = 18; interrupted < 30; ++interrupted) {
    std::vector<Pair> series = cold_then_warm(17, 13);
    series[interrupted][0].candidate_ms = 4;
    EXPECT_EQ(count_cold_pairs(series), 17) << interrupted;
  }
}

}  // namespace
}  // namespace kg
