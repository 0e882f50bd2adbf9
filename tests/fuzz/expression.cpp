#include "suite/expression.hpp"

#include "fuzz.hpp"

void kg::fuzz(std::string_view input) {
  const auto lookup = [](std::string_view name) {
    return name == "x" ? Value(0.5) : Value(name == "k" ? INT64_MIN : int64_t{100});
  };
  const bool is_arithmetic = names_in(input).has_value();
  evaluate(input, input.size() % 2 == 0 ? Arithmetic::whole : Arithmetic::real, lookup);
  require(is_arithmetic);
}
