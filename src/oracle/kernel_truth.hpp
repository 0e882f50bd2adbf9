// Gives the judge the truth according to a reference kernel, with budgets that are measured in
// rounds as the judge asks for them.
#pragma once

#include "judge/judge.hpp"
#include "oracle/sources.hpp"

namespace kg {

struct TruthCalls {
  std::function<Tensors(const Cut&)> values;
  std::function<Measurer(const Cut&, const Tensors& truth)> measurer;  // if empty, they are guessed
  int first_round = 0;  // in round 0 the budget is one rounding of the result
};

// Copies share what has been measured. The problem must outlive them.
Reference reference_from(const Problem& problem, TruthCalls calls);

}  // namespace kg
