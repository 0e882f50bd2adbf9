// Makes further calls to find why a plain case's values are wrong, and rewrites the observation to
// name the cause.
#pragma once

#include "exec/executor.hpp"
#include "oracle/oracle.hpp"

namespace kg {

// Gives each fault among them this kind, and starts its message with the cause.
void name_cause(Observations& found, FindingKind kind, const std::string& cause);
// The same, for outputs that are what an earlier call gave.
void name_earlier_result(Observations& found);

// Whether the call's outputs go on changing from the copy that was `judged`. If so, `found` is
// rewritten to say that.
bool blame_late_work(const Problem& problem, Executor& candidate, const CallResult& call,
                     const Tensors& judged, uint8_t poison, Observations& found);

// The candidate's last call on `trial` gave wrong values. Further calls tell why, and this rewrites
// `found` to name the cause: late work, a result left from `earlier`, elements never written,
// memory assumed to be zero, or a race.
void diagnose(Trial& trial, Executor& candidate, const CallResult& call, const Tensors* earlier,
              Observations& found);

// If wrong outputs are what the candidate gave on other values, `found` is rewritten to say so.
void blame_earlier_result(const Evidence& evidence, const Tensors& outputs, Observations& found);

// If the candidate's wrong values on `trial` are right for the declared values of one input, it
// has kept something made from that input, and `found` is rewritten to say so.
void blame_stale_input(Oracle& oracle, const Trial& trial, Observations& found);

}  // namespace kg
