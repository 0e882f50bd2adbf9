// Turns a case's params as they were written into the typed values that its op and its kernels get.
#pragma once

#include "suite/arithmetic.hpp"
#include "suite/source.hpp"

namespace kg {

// A case's params with their arithmetic worked out, in the types and spellings that its op takes,
// and with the op's fallbacks. Derived defaults are still missing.
struct TypedParams {
  Params values;                       // one that is invalid is kept as it was given
  std::optional<InvalidCase> invalid;  // the first thing wrong with them
  bool buildable = true;               // false when a size or the dtype is missing or invalid
};

// `point` is laid over the source's own params. Throws NodeError on an unknown name or bad syntax.
TypedParams type_params(const CaseSource& source, const GivenParams& point);

// The spelling that a constant would have in an id. Throws InvalidCase if the op cannot take it.
std::string canonical_text(const Op& op, const std::string& name, const Given& given);

// One kernel's own params, whose arithmetic may name the case's.
Params kernel_params(const Op& op, const GivenParams& given, const Params& case_params);

// A number as it is, or text worked out as arithmetic on `params`. Throws InvalidCase when it has
// no result, and NodeError when it is miswritten.
Value work_out(const Given& given, Arithmetic kind, const Params& params);
Value work_out(Node number, Arithmetic kind, const Params& params);
int64_t work_out_whole(Node number, const Params& params);

}  // namespace kg
