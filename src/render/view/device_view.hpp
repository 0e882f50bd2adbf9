// Puts into words which devices a report's cases ran on.
#pragma once

#include "model/report.hpp"

namespace kg::view {

// Such as "cuda:1" or "cpu (Triton's interpreter)"; empty for a case that did not run.
std::string where_it_ran(const CaseResult& result);
// Each place once.
std::vector<std::string> where_they_ran(const Report& report);

}  // namespace kg::view
