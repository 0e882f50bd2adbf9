#include "cli/command.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

template <typename T>
T parse_at_least(const std::string& text, T least, const char* expected) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, value);
  if (problem == std::errc::result_out_of_range) throw Error("{} is out of range", text);
  if (problem != std::errc() || stop != end || !std::isfinite(value) || value < least) {
    throw Error("expected {} of at least {} but got \"{}\"", expected, least, text);
  }
  return value;
}

}  // namespace

void declare_repeated(Arguments& arguments, std::vector<std::string>& given,
                      const std::string& name, const std::string& placeholder,
                      std::function<void(const std::string&)> take, const std::string& help) {
  const auto take_and_keep = [&given, name, take = std::move(take)](const std::string& text) {
    take(text);
    given.push_back(name + " " + shell_quote(text));
  };
  arguments.options(name, placeholder, take_and_keep, help);
}

double parse_number(const std::string& text, double least) {
  return parse_at_least(text, least, "a number");
}

int64_t parse_integer(const std::string& text, int64_t least) {
  return parse_at_least(text, least, "a whole number");
}

double parse_percent(const std::string& text) {
  return parse_number(text.ends_with('%') ? text.substr(0, text.size() - 1) : text, 0);
}

size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lowercase(text));
  if (found == choices.end()) {
    throw Error("expected one of {} but got \"{}\"", join(choices, ", "), text);
  }
  return found - choices.begin();
}

}  // namespace kg
