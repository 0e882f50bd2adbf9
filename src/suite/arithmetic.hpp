// Does the single operations in a case file's expressions, with checks for overflow and for a
// division that was not meant to floor.
#pragma once

#include <optional>
#include <string_view>

#include "base/error.hpp"
#include "base/params.hpp"

namespace kg {

// Well-formed arithmetic that has no result for these values.
class ArithmeticError : public Error {
 public:
  using Error::Error;
};

// What a result is for, which decides how `/` behaves. Between integers it always floors.
enum class Arithmetic : uint8_t {
  whole,  // a size or an integer's value: 8.0 is as whole as 8
  real,   // 1.0 / 8 is 0.125; 1 / 8 is refused, since nobody who writes it here wants 0
};

// One of + - * / // % ** cdiv min max on two numbers. Integers stay integers, and never wrap.
Value apply(std::string_view operation, const Value& a, const Value& b, Arithmetic kind);

// The value as an integer, if it is a whole number that fits one.
std::optional<int64_t> as_whole(const Value& value);
// The value must not be text.
double as_real(const Value& value);

}  // namespace kg
