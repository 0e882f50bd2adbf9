// Lays out a report as a Document: the table of cases, and the sections on phases, scaling, metrics
// and tuning.
#pragma once

#include "render/view/document.hpp"
#include "report/metrics.hpp"
#include "report/scaling.hpp"

namespace kg::view {

// The report must outlive the document.
Document view_of(const Report& report);

Tone tone_of(std::optional<TimingVerdict> verdict);
Cell verdict_cell(std::optional<TimingVerdict> verdict, const CaseResult& result);

// On accepted slowdowns, baselines and the commits to blame.
void add_night_notes(Entry& entry, const CaseResult& result);
void add_night_remarks(Document& document, const Report& report);

Section phases_section(const Report& report);
Section scaling_section(const std::vector<Scaling>& series);
Section metrics_section(const std::vector<SeedGroup>& groups);
// The table of settings, and a remark on the choice.
void add_tuning(Document& document, const Tuning& tuning);

}  // namespace kg::view
