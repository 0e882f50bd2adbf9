// For a report that another version of the method scored: tells what can be recomputed, since it
// follows from the tensors alone, from what depends on that version's budgets.
#include <algorithm>
#include <set>

#include "commands/verify/steps.hpp"

namespace kg {
namespace {

constexpr std::array comparisons{&OutputMetrics::candidate_vs_original,
                                 &OutputMetrics::candidate_vs_fp64_sample,
                                 &OutputMetrics::original_vs_fp64_sample};

// With a sample, the method has also chosen which further rows to check.
bool needs_no_budget(const OutputMetrics& metrics) {
  return (metrics.decided_by == "tolerance" || metrics.decided_by == "exact") &&
         metrics.rows_sampled.empty();
}

OutputMetrics with_distances_from(const OutputMetrics& now, OutputMetrics reported) {
  if (now.bitwise_equal) reported.bitwise_equal = now.bitwise_equal;
  for (const auto which : comparisons) {
    std::optional<Comparison>& kept = reported.*which;
    const std::optional<Comparison>& measured = now.*which;
    if (!kept || !measured) continue;
    kept->allclose = measured->allclose;
    kept->rtol = measured->rtol;
    kept->atol = measured->atol;
    kept->relative_l2 = measured->relative_l2;
    kept->max_abs = measured->max_abs;
    if (reported.rows_sampled.empty()) kept->finite = measured->finite;
  }
  return reported;
}

}  // namespace

std::set<std::string> keep_reported_scores(const CaseResult& reported,
                                           std::map<std::string, OutputMetrics>& metrics) {
  std::set<std::string> scored;
  for (const OutputRecord& output : reported.outputs) {
    OutputMetrics& now = metrics[output.name];
    for (const auto which : comparisons) {
      // Reports of the first methods have none.
      if (now.*which && output.metrics.*which && !(output.metrics.*which)->max_ulp)
        (now.*which)->max_ulp.reset();
    }
    if (!reported.sequence && needs_no_budget(now)) continue;
    scored.insert(output.name);
    now = with_distances_from(now, output.metrics);
  }
  if (reported.sequence) scored.emplace();  // where it stopped decides which bits were compared
  return scored;
}

}  // namespace kg
