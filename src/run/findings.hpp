#pragma once

#include "model/case.hpp"
#include "model/report.hpp"

// How a case's findings become its status.
namespace kg {

// Turns the known failure into a warning, or warns that it did not happen.
void apply_known_failure(const Case& one, std::vector<Finding>& findings);

// A kernel, or a case file, may supply megabytes of text.
void abridge_messages(CaseResult& result);

// Applies --fail-on, puts failures first, and sets the status.
void settle_status(CaseResult& result, std::span<const FindingKind> fail_on);

// Whether the original's result is wrong on the declared values. It may owe its speed to the work
// that it leaves out, so the candidate may be slower.
bool original_is_wrong(std::span<const Finding> findings);

// Makes `slower` a warning where the original is wrong.
void excuse_slowdown(std::vector<Finding>& findings);

}  // namespace kg
