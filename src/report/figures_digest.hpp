// Digests a case's result, so that `verify` can tell when a report has been edited.
#pragma once

#include "model/report.hpp"

namespace kg {

// Over a case's figures and findings. Some, such as one raw time, follow from nothing else, and
// this is all that shows when they change. What it covers is part of the report's format.
std::string figures_digest(const CaseResult& result);

}  // namespace kg
