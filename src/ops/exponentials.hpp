// Computes the sum of exponentials, its error and its probes once, for every op that has a softmax
// in it.
#pragma once

#include "ops/authoring.hpp"

namespace kg {

// A row of logits turned into probabilities: the core of softmax, logsumexp and attention.
struct Exponentials {
  Exponentials(std::span<const double> logits, const Precision& precision);

  bool is_empty() const { return max == -INFINITY; }  // every logit is minus infinity
  double log_sum() const { return is_empty() ? max : max + std::log(terms.total); }

  double max = -INFINITY;
  Terms terms;                        // of exp(logit - max)
  std::vector<double> probabilities;  // zeros when empty
  Slack sum_error;                    // relative
  double absorbed = 0;                // the probability in terms too small to move the sum
};

// Probes for a tensor of logits, "x", whose last axis is summed over.
std::vector<Probe> logit_probes(const Problem& problem);

}  // namespace kg
