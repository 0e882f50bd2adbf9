// Holds the error budgets that have been measured for each output, and converts them to and from
// the tensors in which --save keeps them.
#pragma once

#include <map>

#include "model/expected.hpp"
#include "tensor/tensor.hpp"

namespace kg {

struct Budgets {
  explicit Budgets(size_t count = 0) : careful(count), drift(count), staged(count) {}

  // For each element in row-major order. The first and the last are the roots of Slack::noise.
  std::vector<double> careful;
  std::vector<double> drift;
  std::vector<double> staged;
  std::array<double, 2> lean{};
  bool is_selection = false;
  std::map<int64_t, std::vector<Alternative>> alternatives;
};

using BudgetsByOutput = std::map<std::string, Budgets, std::less<>>;

Tensors to_tensors(const BudgetsByOutput& budgets);
// Throws Error unless they suit the truth.
BudgetsByOutput to_budgets(const Tensors& tensors, const Tensors& truth);

}  // namespace kg
