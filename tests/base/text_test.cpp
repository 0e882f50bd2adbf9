#include "base/text.hpp"

#include <gtest/gtest.h>

namespace kg {
namespace {

TEST(Glob, BracketsAreLiteral) {
  EXPECT_TRUE(glob_matches("decode[dtype=f16,*]", "decode[dtype=f16,q_len=1]"));
  EXPECT_FALSE(glob_matches("[ab]", "a"));
  EXPECT_FALSE(glob_matches("decode", "decode[q_len=1]"));
}

TEST(Glob, QuestionMarkTakesOneCharacter) {
  EXPECT_TRUE(glob_matches("caf?", "café"));
  EXPECT_FALSE(glob_matches("a?", "a"));
}

TEST(Nearest, CountsASwapAsOneEdit) {
  const std::vector<std::string> known{"params", "probes", "matrix"};
  EXPECT_EQ(nearest("parmas", known), "params");
}

TEST(ShellQuote, LeavesPlainWordsAndProtectsTheRest) {
  EXPECT_EQ(shell_quote("cases/smoke.json"), "cases/smoke.json");
  EXPECT_EQ(shell_quote("a[b=1]"), "'a[b=1]'");
  EXPECT_EQ(shell_quote("it's $HOME"), "'it'\\''s $HOME'");
  EXPECT_EQ(shell_quote(""), "''");
}

}  // namespace
}  // namespace kg
