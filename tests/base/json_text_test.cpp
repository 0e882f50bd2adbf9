#include "json/text.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace kg {
namespace {

std::string error_of(const std::string& text) {
  try {
    JsonText(text, "f").parse(RepeatedKeys::refused);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(JsonText, SkipsCommentsAndTrailingCommasButNotInsideText) {
  const JsonText text("{\"z\": [1, /* , */ ], // note\r\n \"a\": \"\\\"// NaN,]\", }", "f");
  EXPECT_EQ(text.parse_ordered().dump(), R"({"z":[1],"a":"\"// NaN,]"})");
}

TEST(JsonText, ReadsPythonsNonFiniteNumbers) {
  const nlohmann::json values = JsonText("[0, NaN,Infinity, -Infinity,0]", "f").parse();
  EXPECT_EQ(values[0], 0);
  EXPECT_TRUE(std::isnan(values[1].get<double>()));
  EXPECT_EQ(values[2], INFINITY);
  EXPECT_EQ(values[3], -INFINITY);
  EXPECT_EQ(values[4], 0);
}

TEST(JsonText, RepeatedKeysAreRefusedOnlyOnRequest) {
  const std::string text = "{\"a\": 1,\n \"b\": 2, \"a\": 3}";
  EXPECT_EQ(JsonText(text, "f").parse_ordered().dump(), R"({"a":3,"b":2})");
  EXPECT_EQ(error_of(text), "f:2:10: the key \"a\" is repeated");
}

TEST(JsonText, LeniencyStopsAtWhatIsAmbiguous) {
  for (const char* text :
       {"[,]", "{,}", "[1,,]", "{\"a\":,}", "[1NaN]", "[1] /* open", "[1] 2", " ", "[\"\xE9\"]"}) {
    EXPECT_EQ(error_of(text).substr(0, 4), "f:1:") << text;
  }
  EXPECT_NE(error_of(std::string("[1]\0junk", 8)).find("zero byte"), std::string::npos);
  EXPECT_NE(error_of(std::string(100'000, '[')).find("limit of 128"), std::string::npos);
}

TEST(JsonText, HabitsFromElsewhereAreNamed) {
  EXPECT_TRUE(error_of("{'a': 1}").ends_with("double quotes"));
  EXPECT_TRUE(error_of("{\"a\": \u201Cb\u201D}").ends_with("straight ones"));
  EXPECT_TRUE(error_of("[1,\u00A02]").ends_with("a plain one"));
  EXPECT_TRUE(error_of("{\"a\": 1, \"b\": True}").ends_with("write true"));
  EXPECT_TRUE(error_of("[1, # one\n 2]").ends_with("starts with //"));
}

TEST(JsonText, LocatesAValueOrItsNearestAncestor) {
  const JsonText text("{\"é\": [1, {\"b\": 2}],\n \"c\": [[], 3, {\"b\": 4}], \"d\": {\"x\": 5}}",
                      "f");
  const auto at = [&](const std::vector<std::string>& path) { return text.locate(path); };
  EXPECT_EQ(at({}), "f:1:1");
  EXPECT_EQ(at({"é", "1", "b"}), "f:1:12");
  EXPECT_EQ(at({"c", "1"}), "f:2:12");
  EXPECT_EQ(at({"c", "2", "b"}), "f:2:16");
  EXPECT_EQ(at({"c", "x"}), "f:2:2");
}

}  // namespace
}  // namespace kg
