// Joins the steps that every case takes: checking, timing, a second try in a fresh worker,
// exploring, and the policy's decision.
#pragma once

#include "exec/kernels.hpp"
#include "oracle/oracle.hpp"

namespace kg {

// Takes a case from its description to its verdict. It is timed if it has an `alpha`, which is its
// share of the run's chance of a false verdict. `values_are_judged` is as in Policy.
CaseResult run_case(const CaseContext& context, CaseResult described, std::optional<double> alpha,
                    Transcripts& transcripts, bool values_are_judged = false);

// Why this machine cannot run it; empty when it can.
std::string obstacle(const CaseContext& context);

}  // namespace kg
