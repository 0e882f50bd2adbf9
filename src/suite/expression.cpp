#include "suite/expression.hpp"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <limits>

#include "base/text.hpp"
#include "suite/limits.hpp"

namespace kg {
namespace {

// Bytes above ASCII count as letters, so that a name may have accents.
bool in_name(char c) {
  return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c & 0x80) != 0;
}

std::optional<double> named_constant(std::string_view name) {
  const std::string word = lowercase(name);
  if (word == "inf" || word == "infinity") return std::numeric_limits<double>::infinity();
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

// Recursive descent with Python's precedence. Without a kind, it only checks syntax and looks up.
class Evaluator {
 public:
  Evaluator(std::string_view text, std::optional<Arithmetic> kind, const Lookup& lookup)
      : rest_(text), kind_(kind), lookup_(lookup) {}

  Value whole_text() {
    Value result = sum();
    if (!take({","}).empty()) {
      throw Error("a comma is ambiguous here; write 1.5 with a point, and 1000 with no separator");
    }
    if (!rest_.empty()) throw Error("expected an operator between two of its parts");
    return result;
  }

 private:
  // The first of the tokens that comes next, or nothing.
  std::string_view take(std::initializer_list<std::string_view> tokens) {
    rest_ = trim(rest_);
    for (const std::string_view token : tokens) {
      if (!rest_.starts_with(token)) continue;
      rest_.remove_prefix(token.size());
      return token;
    }
    return {};
  }

  Value combine(std::string_view operation, const Value& a, const Value& b) const {
    return kind_ ? normalised(kg::apply(operation, a, b, *kind_)) : a;
  }
  Value normalised(const Value& value) const {
    if (const auto* truth = std::get_if<bool>(&value)) return int64_t{*truth};
    const auto whole = as_whole(value);
    return kind_ == Arithmetic::whole && whole ? Value(*whole) : value;
  }

  Value sum() {
    Value result = product();
    for (std::string_view sign; !(sign = take({"+", "-"})).empty();) {
      result = combine(sign, result, product());
    }
    return result;
  }
  Value product() {
    Value result = signed_power();
    for (std::string_view sign; !(sign = take({"*", "//", "/", "%"})).empty();) {
      result = combine(sign, result, signed_power());
    }
    return result;
  }
  Value signed_power() {
    if (++depth_ > max_arithmetic_depth) {
      throw Error("it is nested deeper than the limit of {}", max_arithmetic_depth);
    }
    Value result;
    if (const std::string_view sign = take({"+", "-"}); !sign.empty()) {
      result = combine("*", int64_t{sign == "-" ? -1 : 1}, signed_power());
    } else {
      result = operand();
      if (!take({"**"}).empty()) result = combine("**", result, signed_power());
    }
    --depth_;
    return result;
  }

  Value operand() {
    if (!take({"("}).empty()) return closed(sum());
    if (!rest_.empty() && (is_digit(rest_[0]) || rest_[0] == '.')) return normalised(number());
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, in_name));
    if (name.empty()) throw Error("expected a number, a param or a parenthesis");
    rest_.remove_prefix(name.size());
    if (!take({"("}).empty()) return closed(call(lowercase(name)));
    if (const auto constant = named_constant(name)) return *constant;
    const Value value = lookup_(name);
    if (std::holds_alternative<std::string>(value)) throw Error("{} is text, not a number", name);
    return normalised(value);
  }
  Value closed(Value inner) {
    if (take({")"}).empty()) throw Error("expected a closing parenthesis");
    return inner;
  }
  Value number() {
    const char* begin = rest_.data();
    const char* end = begin + rest_.size();
    double real = 0;
    int64_t whole = 0;
    const auto as_double = std::from_chars(begin, end, real);
    const auto as_integer = std::from_chars(begin, end, whole);
    const bool is_integer = as_integer.ptr == as_double.ptr;
    if (as_double.ec == std::errc::invalid_argument)
      throw Error("expected digits beside the point");
    if ((is_integer ? as_integer : as_double).ec != std::errc()) {
      throw ArithmeticError("a number in it overflows 64 bits");
    }
    rest_ = {as_double.ptr, end};
    return is_integer ? Value(whole) : Value(real);
  }
  Value call(const std::string& function) {
    if (function != "cdiv" && function != "min" && function != "max" && function != "sqrt") {
      throw Error("the functions are cdiv, min, max and sqrt, not {}", function);
    }
    Value result = sum();
    if (function == "sqrt") return combine("**", result, 0.5);
    if (take({","}).empty()) throw Error("{} takes two arguments", function);
    do {
      result = combine(function, result, sum());
    } while (function != "cdiv" && !take({","}).empty());
    return result;
  }

  std::string_view rest_;
  std::optional<Arithmetic> kind_;
  const Lookup& lookup_;
  size_t depth_ = 0;
};

}  // namespace

Value evaluate(std::string_view text, Arithmetic kind, const Lookup& lookup) {
  return Evaluator(text, kind, lookup).whole_text();
}

std::optional<std::vector<std::string>> names_in(std::string_view text) {
  std::vector<std::string> names;
  const Lookup collect = [&](std::string_view name) {
    names.emplace_back(name);
    return Value(int64_t{1});
  };
  try {
    Evaluator(text, std::nullopt, collect).whole_text();
  } catch (const Error&) {
    return std::nullopt;
  }
  return names;
}

}  // namespace kg
