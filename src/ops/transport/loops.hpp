// Declares the fp64 loops that every pair of points goes through in the transport references. They
// round alike on every machine.
#pragma once

#include <span>

#include "ops/matrix.hpp"

namespace kg {

// scores[j] = bias[j] - |point - column j of coordinates|^2 / epsilon. Returns the largest.
double score_pairs(std::span<const double> point, const Matrix& coordinates,
                   std::span<const double> bias, double epsilon, std::span<double> scores);

// Replaces each score by exp(score - shift), and returns their sum.
double exponentiate_scores(std::span<double> scores, double shift);

struct TermTotals {
  double count = 0;  // of the terms that are not zero
  double squares = 0;
  double norms = 0;   // weighted by the terms
  double biases = 0;  // their sizes, likewise
  double small = 0;   // the terms below `small_below`
};

TermTotals total_terms(std::span<const double> terms, std::span<const double> norms,
                       std::span<const double> bias, double small_below);

// With gap = other - own, the sums of these.
struct Moments {
  double total = 0;    // weight * gap
  double squares = 0;  // its square
  double careful = 0;  // careful * gap^2
  double staged = 0;   // staged * gap^2
};

Moments moments_of_gaps(double own, std::span<const double> others, std::span<const double> weights,
                        std::span<const double> careful, std::span<const double> staged);

}  // namespace kg
