// Works out budgets for a reference whose steps cannot be seen. Jittering its inputs shows each
// element's conditioning, and other rounding modes show its own steps. Another order of a sum, or
// another algorithm's cancellation, gets a formula.
#pragma once

#include "model/problem.hpp"
#include "oracle/budgets.hpp"

namespace kg {

struct BlackBoxOutput {
  std::span<const double> truth;
  std::vector<double> slopes;  // how far each element moves, for a relative change of all inputs
  double lean = 0;             // the same for all of them together, relative to their size
  double terms = 1;
  std::optional<DType> narrowed_to;  // by the reference itself
  std::span<const double> inner;  // how far its own roundings move each element, if that is known
  std::vector<double> plain;      // its results in working precision, if they have been had
  std::vector<double> original;   // or else the original's
  std::span<const double> undirected;  // or else how far roundings of either sign move each element
};

Budgets black_box_budgets(const Problem& problem, const TensorSpec& output, const Tensors& inputs,
                          const BlackBoxOutput& seen, bool is_probe);

// The narrow type that holds all of a reference's results for inputs that use every bit of f64.
std::optional<DType> narrowing_in(std::span<const double> results);

}  // namespace kg
