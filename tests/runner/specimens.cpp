// Ends in every way that a GoogleTest can, for test_runner.py.
#include <gtest/gtest.h>
#include <unistd.h>

TEST(Unit, Passes) {}
TEST(Unit, Fails) { FAIL(); }
TEST(Unit, Exits) { _exit(0); }
TEST(Unit, Hangs) { pause(); }
TEST(Unit, Listed) { GTEST_SKIP() << "needs root"; }
TEST(Unit, Unlisted) { GTEST_SKIP() << "no tool"; }
TEST(Unit, DISABLED_Forgotten) {}
