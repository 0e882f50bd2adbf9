#include "suite/expression.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>

namespace kg {
namespace {

Value lookup(std::string_view name) {
  return Params{{"k", int64_t{100}}, {"half", 0.5}, {"word", std::string("x")}}.at(
      std::string(name));
}

Value whole(std::string_view text) { return evaluate(text, Arithmetic::whole, lookup); }
Value real(std::string_view text) { return evaluate(text, Arithmetic::real, lookup); }

TEST(Expression, FollowsPythonsPrecedenceAndFlooring) {
  const std::map<std::string, int64_t> results{{"cdiv(k, 32) * 18", 72},
                                               {"1 + 2 * 3 - 4", 3},
                                               {"k - 10 - 1", 89},
                                               {"-7 / 2", -4},
                                               {"7 // -2", -4},
                                               {"-7 % 3", 2},
                                               {"cdiv(-7, 2)", -3},
                                               {"-2 ** 2", -4},
                                               {"2 ** 3 ** 2", 512},
                                               {"MAX(1, k, 3)", 100},
                                               {"min(k, (2 + 3) * 4)", 20},
                                               {" 4096.0 / 3 ", 1365},
                                               {"k * half", 50},
                                               {"1e3", 1000},
                                               {"sqrt(k)", 10}};
  for (const auto& [text, result] : results) EXPECT_EQ(whole(text), Value(result)) << text;
}

TEST(Expression, AFractionNeverSilentlyBecomesZero) {
  EXPECT_EQ(real("1.0 / 8"), Value(0.125));
  EXPECT_EQ(real("1 / sqrt(k)"), Value(0.1));
  EXPECT_EQ(real("7 / 2"), Value(int64_t{3}));
  EXPECT_EQ(real("1 // 8"), Value(int64_t{0}));
  EXPECT_EQ(real("-Infinity"), Value(-HUGE_VAL));
  EXPECT_THROW(real("1 / 8"), Error);
}

TEST(Expression, OverflowAndDivisionByZeroAreErrors) {
  for (const char* text :
       {"2 ** 63", "2 ** 62 * 2", "2 ** 62 + 2 ** 62", "9223372036854775808", "k / 0",
        "k % (k - k)", "cdiv(1, 0)", "(-(2 ** 62) * 2) / -1", "1e999", "sqrt(-1)"}) {
    EXPECT_THROW(whole(text), ArithmeticError) << text;
  }
}

TEST(Expression, RefusesWhatIsNotArithmetic) {
  for (const std::string& text :
       std::vector<std::string>{"", "1,5", "1 000", "2k", "(1", "1 +", "log(2)", "cdiv(1)",
                                "cdiv(1, 2, 3)", ".", std::string(100'000, '(')}) {
    EXPECT_THROW(whole(text), Error) << text.substr(0, 20);
    EXPECT_FALSE(names_in(text)) << text.substr(0, 20);
  }
  EXPECT_THROW(whole("word + 1"), Error);
  EXPECT_EQ(names_in("cdiv(a, 0) * b"), (std::vector<std::string>{"a", "b"}));
}

TEST(Expression, QuotientsAndRemaindersAgree) {
  EXPECT_TRUE(rc::check([](int32_t a) {
    const int32_t b = *rc::gen::nonZero<int32_t>();
    RC_ASSERT(whole(fmt::format("{0} / {1} * {1} + {0} % {1}", a, b)) == Value(int64_t{a}));
    RC_ASSERT(whole(fmt::format("cdiv({0}, {1}) + -({0}) / {1}", a, b)) == Value(int64_t{0}));
  }));
}

}  // namespace
}  // namespace kg
