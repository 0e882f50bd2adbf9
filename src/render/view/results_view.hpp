// Lays out another tool's results, a diff or a history as a Document.
#pragma once

#include "compare/diff.hpp"
#include "compare/history.hpp"
#include "render/view/document.hpp"

namespace kg::view {

// Each argument must outlive its document.
Document view_of(const ResultSet& results);
Document view_of(const Diff& diff);
Document view_of(const History& history);

// As for an environment; empty if it names no commit.
std::string commit_in(const ResultSet& results);
void add_rows_left_out(std::vector<std::string>& remarks, const ResultSet& results);

std::string format_measure(MeasureKind kind, double value);
Cell measure_cell(const Measure& measure);
// "+3.1%", or "x12.0" for a change of ten times or more.
Cell ratio_cell(double before, double after, Tone tone);

}  // namespace kg::view
