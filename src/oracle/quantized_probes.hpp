// Makes probes for what goes wrong with codes and scales, in any op that has quantised tensors or
// narrow floats for operands.
#pragma once

#include "oracle/generic_probes.hpp"

namespace kg {

// These change logical values, block by block. The problem is the logical one.
std::vector<GenericProbe> block_probes(const Problem& problem);

// These set the codes themselves, since a quantiser makes some of them only seldom.
struct CodeProbe {
  std::string name;  // completes "with ..."
  std::function<Tensors(Tensors stored)> change;
  bool is_within_range = false;  // no value is larger than the declared ones
};
std::vector<CodeProbe> code_probes(const Problem& problem, uint64_t seed);

}  // namespace kg
