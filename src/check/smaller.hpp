// Probes and measured budgets take many calls of the reference, so a large custom case has them at
// a smaller shape.
#pragma once

#include "model/case.hpp"

namespace kg {

struct SmallerCase {
  Case definition;
  std::string name;  // "rows=128, cols=1024"
};

// Those to try in turn. There are none if the case is not large, or cannot be made smaller.
std::vector<SmallerCase> smaller_cases(const Case& one);

}  // namespace kg
