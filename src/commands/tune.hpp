// Implements `tune`, which picks the best right setting of a kernel's params and confirms it on
// cases that had no part in the choice.
#pragma once

#include "commands/run.hpp"

namespace kg {

// Validates every setting on the tuning cases, times those that are right, chooses one, and gates
// it on the held-out cases. A `criterion` replaces the cases' own. Throws Error, before any
// candidate is called, when a held-out case has the inputs of a tuning case.
Report tune(const RunOptions& options, std::span<const Case> cases, const std::string& criterion,
            const RunHooks& hooks);

// Why this result rules its setting out; empty when it does not. A known failure is still wrong.
std::string objection(const Case& one, const CaseResult& result);
// Whether a held-out case bears the choice out.
bool confirms(const Case& one, const CaseResult& result);

}  // namespace kg
