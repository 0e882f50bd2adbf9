#include "judge/judge.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "judge/screen.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

// The truth is a tensor in memory, and each element may err by a few roundings.
struct Bench {
  Bench(int64_t rows, int64_t columns)
      : one(parse_single_case(
            fmt::format(R"({{"op": "softmax", "params": {{"rows": {}, "cols": {}}}}})", rows,
                        columns),
            ".")),
        truth(make_filled(DType::f32, {rows, columns}, Fill::uniform(1, 2), 0)) {}

  Judge judge() {
    const auto expect = [this](const RowsByOutput& wanted) {
      std::vector<Expected> elements;
      for (const double value : view().read(truth, wanted.at("out"))) elements.push_back({value});
      rows_computed += std::ssize(wanted.at("out"));
      return ExpectedByOutput{{"out", elements}};
    };
    return {one.problem, {expect}, 0};
  }

  RowView view() const { return {truth.shape(), {{0}}}; }

  Tensors scaled(int64_t row, double factor) const {
    const Tensor out = truth.clone();
    std::vector<double> values = view().read(out, std::array{row});
    for (double& value : values) value *= factor;
    out.write(row * std::ssize(values), values);
    return {{"out", out}};
  }

  Case one;
  Tensor truth;
  int64_t rows_computed = 0;
};

TEST(Judge, TheTruthPassesAndAWrongRowIsNamed) {
  Bench bench(8, 16);
  EXPECT_TRUE(bench.judge().judge({{"out", bench.truth}}, nullptr, Effort::quick).seen.empty());
  const Observation seen =
      bench.judge().judge(bench.scaled(5, 2), nullptr, Effort::quick).seen.at(0);
  EXPECT_EQ(seen.kind, FindingKind::mismatch);
  EXPECT_NE(seen.message.find("only row 5"), std::string::npos) << seen.message;
}

TEST(Judge, AWrongOriginalIsNoWitness) {
  Bench bench(8, 16);
  const Tensors original = bench.scaled(5, NAN);
  const Judgement judgement = bench.judge().judge({{"out", bench.truth}}, &original, Effort::quick);
  EXPECT_TRUE(judgement.original_is_wrong);
  EXPECT_EQ(judgement.seen.at(0).kind, FindingKind::non_finite);
  EXPECT_TRUE(of_side(Side::candidate, judgement.seen).empty());
}

TEST(Judge, ASharedFaultIsFoundInEveryRowOrElseByScreening) {
  for (const double seconds : {1.0, 1e-9}) {
    Bench bench(2048, 256);
    const Tensors both = bench.scaled(1001, 0);
    Judge judge = bench.judge();
    judge.check_every_row(seconds);
    EXPECT_EQ(of_side(Side::candidate, judge.judge(both, &both, Effort::thorough).seen).size(), 1);
    EXPECT_GT(bench.rows_computed, seconds == 1 ? 2047 : 128);
  }
}

TEST(Screen, FindsAnOddRowWhereverItLies) {
  EXPECT_TRUE(rc::check([] {
    const Bench bench(*rc::gen::inRange<int64_t>(3, 3000), *rc::gen::inRange<int64_t>(1, 100));
    const int64_t row = *rc::gen::inRange<int64_t>(1, bench.view().rows() - 1);
    const double factor = *rc::gen::element<double>(0, -1, 3, NAN, INFINITY);
    const std::vector<int64_t> found =
        unusual_rows(bench.view(), bench.scaled(row, factor).at("out"));
    RC_ASSERT(std::ranges::count(found, row) > 0);
    RC_ASSERT(found.size() <= size_t{14});
  }));
}

TEST(Coverage, AddsUpOverCalls) {
  const auto defined_at = [](int64_t column) {
    Truth sample{{0}, std::vector<Expected>(16, {NAN})};
    sample.elements[column].value = 1;
    return sample;
  };
  const Tensor got = make_filled(DType::f32, {16}, Fill::constant(1), 0);
  Coverage same;
  Coverage moving;
  for (int64_t step = 0; step < 16; ++step) {
    same.add(defined_at(0), got);
    moving.add(defined_at(step), got);
  }
  EXPECT_EQ(same.gap("out", false).size(), 1);
  EXPECT_TRUE(same.gap("out", true).empty());
  EXPECT_TRUE(moving.gap("out", false).empty());
  moving.add({{0}, std::vector<Expected>(16, {NAN})}, got);
  EXPECT_EQ(moving.gap("out", false).size(), 1);
}

}  // namespace
}  // namespace kg
