// Parses the arithmetic that a case file may write in place of a number, such as "heads *
// head_dim".
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "suite/arithmetic.hpp"

namespace kg {

// Gives a param's value, or throws.
using Lookup = std::function<Value(std::string_view name)>;

// Works out numbers, names, + - * / // % **, parentheses, cdiv, min, max and sqrt, to an int64_t or
// a double. Throws ArithmeticError on overflow or division by zero, and Error on bad syntax.
Value evaluate(std::string_view text, Arithmetic kind, const Lookup& lookup);

// The params that `text` names; nothing if it is not arithmetic.
std::optional<std::vector<std::string>> names_in(std::string_view text);

}  // namespace kg
