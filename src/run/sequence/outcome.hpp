#pragma once

#include "run/sequence/examiner.hpp"

namespace kg {

// The records of a sequence's outputs, from what each side's examiner has seen. It also sets the
// steps checked and the tokens in `record`. `original` may be null.
std::vector<OutputRecord> record_outcome(const Problem& problem, const Examiner& candidate,
                                         const Examiner* original, SequenceRecord& record);

}  // namespace kg
