#pragma once

#include <set>

#include "exec/saved_case.hpp"
#include "json/node.hpp"
#include "model/case.hpp"
#include "report/verification.hpp"

// Each step overwrites what it can recompute in a copy of the report, which is then compared with
// the file field by field. Only what that comparison cannot show is returned as a disagreement.
namespace kg {

using Disagreements = std::vector<Disagreement>;

// Sets the digests and the metrics. Gives the findings that follow from the tensors, or nothing
// when they could not be judged. Without `with_scores`, whatever a budget decides stays as
// reported.
std::optional<std::vector<Finding>> rejudge(const Path& file, bool with_scores, CaseResult& result,
                                            Disagreements& found);

// Puts back, from the report, every figure and finding that depends on a budget.
void keep_reported_scores(const CaseResult& reported, Judgement& judgement);

// Whether the saved tensors alone decide it. The others took further calls of a kernel.
bool follows_from_tensors(const Finding& finding);

// The same for a sequence, step by step. It sets the result's `sequence`.
Judgement replay_sequence(const Case& one, const Problem& problem, const SavedCase& saved,
                          CaseResult& result);

// The tensors that `wanted` picks, in their logical shapes. Throws Error when one does not fit.
Tensors fitted(const Problem& problem, bool (TensorSpec::*wanted)() const, std::string_view group,
               const Tensors& saved);

void recompute_timing(const Case& one, Timing& timing, Disagreements& found);

// Holds the report's findings against the recomputed ones and the timing, and sets the status.
void recompute_verdict(const Case& one, const Params& policy, bool may_be_slow,
                       const std::optional<std::vector<Finding>>& judged, CaseResult& result,
                       Disagreements& found);

// The ids of the cases that do not answer for the choice. To be slow is only how a setting loses.
std::set<std::string> cases_that_may_be_slow(const Tuning& tuning);

// Sets each setting's score and rejection, and the choice. `cases` are by id.
void recompute_tuning(const std::map<std::string, Case>& cases, Report& report,
                      Disagreements& found);

// `written` is from the file, `understood` what this release reads of that, and `recomputed` what
// it should be. The member `skipped` is left out.
void compare_fields(const Node& written, const Node& understood, const Node& recomputed,
                    Disagreements& found, std::string_view skipped = "");

}  // namespace kg
