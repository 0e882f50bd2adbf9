// Builds one Case from its source and one point of its matrix.
#pragma once

#include "suite/params.hpp"

namespace kg {

// "decode[dtype=f16,q_len=1]"
std::string case_id(const std::string& name, const Params& matrix_point);

// The values that a case's id shows, as params to lay over its source's.
GivenParams given_point(const Case& one);

// Sets the problem and `unbuildable` of a case that has its source. Throws NodeError.
void build_problem(Case& one, TypedParams typed);

}  // namespace kg
