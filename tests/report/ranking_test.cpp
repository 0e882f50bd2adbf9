#include "report/ranking.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "render/view/ranking_view.hpp"
#include "render/view/units.hpp"

namespace kg {
namespace {

CaseResult timed(double low, double speedup, double high) {
  CaseResult result;
  TimingRound& round = result.timing.emplace().round;
  round.speedup = speedup;
  round.speedup_interval = {low, high};
  return result;
}

TEST(Ranking, TiesDoNotChain) {
  std::vector<RankedCandidate> all{{"third", "", {timed(1.5, 1.7, 1.85)}},
                                   {"slow", "", {timed(0.4, 0.5, 0.6)}},
                                   {"first", "", {timed(1.9, 2, 2.1)}},
                                   {"second", "", {timed(1.8, 1.9, 2)}}};
  put_in_order(all);
  std::string seen;
  for (const RankedCandidate& one : all) {
    seen += one.kernel + (one.is_tied ? " =" : " ") + std::to_string(one.rank.value_or(0)) + " " +
            one.outcome + "; ";
  }
  EXPECT_EQ(seen, "first =1 faster; second =1 faster; third 3 faster; slow 4 slower; ");
}

TEST(Ranking, AWideIntervalTiesNobodyWithAFasterOne) {
  std::vector<RankedCandidate> all{{"unsure", "", {timed(0, 2.5, INFINITY)}},
                                   {"equal", "", {timed(0.99, 1, 1.01)}},
                                   {"slow", "", {timed(0.5, 0.55, 0.6)}}};
  put_in_order(all);
  EXPECT_EQ(all[1].rank, 1);
  EXPECT_EQ(all[2].rank, 3);
  EXPECT_FALSE(all[2].is_tied);
}

TEST(Ranking, AnIntervalThatSaysLittleIsShownBriefly) {
  EXPECT_EQ(view::interval_cell(Interval{1e-90, 3e100}).text, "[1e-90, 3e+100]");
  for (const double high : {3.0, double{INFINITY}}) {
    Ranking ranking{{}, {{"unsure", "", {timed(0, 2.5, high)}}}};
    put_in_order(ranking.candidates);
    EXPECT_EQ(std::ranges::count(view::view_of(ranking).remarks,
                                 "A speed-up with no interval needs a larger --time-budget."),
              std::isinf(high) ? 1 : 0);
  }
}

TEST(Ranking, LeavingOutACaseWinsNothing) {
  CaseResult skipped;
  skipped.skip_reason = "unsupported";
  std::vector<RankedCandidate> all{{"partial", "", {timed(8, 9, 10), skipped, skipped}},
                                   {"whole", "", {timed(1, 1, 1), timed(4, 4, 4), skipped}}};
  put_in_order(all);
  EXPECT_EQ(all[0].kernel, "whole");
  EXPECT_DOUBLE_EQ(all[0].speedup.value_or(0), 2);
  EXPECT_EQ(all[1].status, CaseStatus::skipped);
  EXPECT_FALSE(all[1].rank);
}

}  // namespace
}  // namespace kg
