#include "model/finding.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace kg {

std::span<const std::string> finding_kind_names() {
  static const auto names = std::to_array<std::string>({"mismatch",
                                                        "precision_loss",
                                                        "non_finite",
                                                        "unwritten_output",
                                                        "out_of_bounds",
                                                        "input_modified",
                                                        "nondeterministic",
                                                        "stale_result",
                                                        "untimed_work",
                                                        "crash",
                                                        "timeout",
                                                        "out_of_memory",
                                                        "kernel_error",
                                                        "unexpected_success",
                                                        "not_bitwise",
                                                        "insensitive_case",
                                                        "original_unavailable",
                                                        "same_kernel",
                                                        "slower",
                                                        "reference_unavailable",
                                                        "ignored_param",
                                                        "leftover_state",
                                                        "swallowed_nan",
                                                        "narrow_reference",
                                                        "memory_growth",
                                                        "data_race",
                                                        "undefined_behaviour",
                                                        "inconclusive",
                                                        "skipped"});
  return names;
}

std::string_view name_of(FindingKind kind) {
  return finding_kind_names()[static_cast<size_t>(kind)];
}

std::optional<FindingKind> parse_finding_kind(std::string_view name) {
  const auto names = finding_kind_names();
  const auto found = std::ranges::find(names, lowercase(trim(name)));
  if (found == names.end()) return std::nullopt;
  return static_cast<FindingKind>(found - names.begin());
}

bool any_failure(std::span<const Finding> findings) {
  return std::ranges::any_of(findings,
                             [](const Finding& one) { return one.severity == Severity::failure; });
}

bool has_finding(std::span<const Finding> findings, FindingKind kind) {
  return std::ranges::count(findings, kind, &Finding::kind) > 0;
}

}  // namespace kg
