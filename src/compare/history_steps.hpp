// Applies change-point detection to one case's history, with thresholds that suit each kind of
// figure.
#pragma once

#include "compare/history.hpp"

namespace kg {

// Finds the steps and drifts of each trend, and what became of them.
void find_steps(CaseHistory& history, const std::vector<HistoryRun>& runs);

}  // namespace kg
