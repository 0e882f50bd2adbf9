#include "suite/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace kg {
namespace {

[[noreturn]] void overflow() { throw ArithmeticError("it overflows 64 bits"); }

int64_t product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow();
  return result;
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = product(result, base);
    if (exponent > 1) base = product(base, base);
  }
  return result;
}

// As in Python: the quotient is floored, and the remainder has the divisor's sign.
int64_t divide(std::string_view operation, int64_t a, int64_t b) {
  if (b == -1) return operation == "%" ? 0 : product(a, -1);
  const bool inexact = a % b != 0;
  const bool rounded_up = inexact && (a < 0) != (b < 0);
  if (operation == "%") return a % b + (rounded_up ? b : 0);
  const int64_t floored = a / b - (rounded_up ? 1 : 0);
  return operation == "cdiv" && inexact ? floored + 1 : floored;
}

int64_t apply_whole(std::string_view operation, int64_t a, int64_t b) {
  if (operation == "*") return product(a, b);
  if (operation == "**") return power(a, b);
  if (operation == "min") return std::min(a, b);
  if (operation == "max") return std::max(a, b);
  if (operation != "+" && operation != "-") return divide(operation, a, b);
  int64_t result = 0;
  if (operation == "+" ? __builtin_add_overflow(a, b, &result)
                       : __builtin_sub_overflow(a, b, &result)) {
    overflow();
  }
  return result;
}

double apply_real(std::string_view operation, double a, double b, Arithmetic kind) {
  if (operation == "+") return a + b;
  if (operation == "-") return a - b;
  if (operation == "*") return a * b;
  if (operation == "**") return std::pow(a, b);
  if (operation == "min") return std::min(a, b);
  if (operation == "max") return std::max(a, b);
  if (operation == "cdiv") return std::ceil(a / b);
  if (operation == "%") return a - b * std::floor(a / b);
  return operation == "/" && kind == Arithmetic::real ? a / b : std::floor(a / b);
}

}  // namespace

Value apply(std::string_view operation, const Value& a, const Value& b, Arithmetic kind) {
  const bool divides = operation.starts_with('/') || operation == "%" || operation == "cdiv";
  if (divides && as_real(b) == 0) throw ArithmeticError("it divides by zero");

  const auto* x = std::get_if<int64_t>(&a);
  const auto* y = std::get_if<int64_t>(&b);
  if (x != nullptr && y != nullptr && (operation != "**" || *y >= 0)) {
    const int64_t result = apply_whole(operation, *x, *y);
    if (kind == Arithmetic::real && operation == "/" && result == 0 && *x != 0) {
      throw Error("{0} / {1} floors to 0; write {0}.0 / {1} for the fraction, or // for 0", *x, *y);
    }
    return result;
  }
  const double result = apply_real(operation, as_real(a), as_real(b), kind);
  if (!std::isfinite(result) && std::isfinite(as_real(a)) && std::isfinite(as_real(b))) {
    throw ArithmeticError("it has no finite result");
  }
  return result;
}

std::optional<int64_t> as_whole(const Value& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return *whole;
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr || std::floor(*real) != *real || std::abs(*real) >= 0x1p63)
    return std::nullopt;
  return static_cast<int64_t>(*real);
}

double as_real(const Value& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? 1 : 0;
  return std::get<double>(value);
}

}  // namespace kg
