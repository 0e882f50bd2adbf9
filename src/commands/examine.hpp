// Gathers the evidence on one case, with the best oracle that it can have.
#pragma once

#include "judge/policy.hpp"
#include "oracle/oracle.hpp"

namespace kg {

// Checks it, and times it if there is an `alpha`. Its tensors are digested, and saved if the run
// saves any.
Evidence examine_declared(const CaseContext& context, const Policy& policy,
                          Transcripts& transcripts, const CaseResult& described,
                          std::optional<double> alpha);
// Only checks it.
Evidence examine_neighbour(const CaseContext& context, const Policy& policy,
                           Transcripts& transcripts);

}  // namespace kg
