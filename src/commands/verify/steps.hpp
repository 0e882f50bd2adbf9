// Declares the steps of `verify`. Each overwrites what it can recompute in a copy of the report,
// which is then compared with the file field by field. Only what that comparison cannot show is
// returned as a disagreement.
#pragma once

#include <set>

#include "exec/saved_case.hpp"
#include "json/node.hpp"
#include "model/case.hpp"
#include "report/verification.hpp"

namespace kg {

using Disagreements = std::vector<Disagreement>;

// What checking the saved tensors again has shown.
struct Rejudged {
  Observations seen;
  // Outputs that another version of the method has scored, whose findings stay as reported.
  std::set<std::string> on_trust;
};

// Sets the digests and the metrics. Gives nothing when the tensors could not be judged. Without
// `with_scores`, whatever a budget decides stays as reported.
std::optional<Rejudged> rejudge(const Path& file, bool with_scores, CaseResult& result,
                                Disagreements& found);

// Puts back, from the report, every figure that depends on a budget, and names those outputs.
std::set<std::string> keep_reported_scores(const CaseResult& reported,
                                           std::map<std::string, OutputMetrics>& metrics);

void recompute_timing(const Case& one, bool unchanged, Timing& timing, Disagreements& found);

// Holds the report's findings against the recomputed ones and the timing, and sets the status.
void recompute_verdict(const Case& one, const Params& policy, bool may_be_slow,
                       const std::optional<Rejudged>& judged, CaseResult& result,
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
