// Works out the parts of a report that follow from its cases: the counts, the manifest's digest and
// the status.
#pragma once

#include "judge/policy.hpp"

namespace kg {

// Cases in which every output passed that comparison.
struct PassCounts {
  int64_t candidate_vs_original = 0;
  int64_t candidate_vs_fp64_sample = 0;
  int64_t original_vs_fp64_sample = 0;

  bool operator==(const PassCounts&) const = default;
};

PassCounts count_passes(const Report& report);

// The passed cases that have left a check out, by reason.
std::map<std::string, int64_t> count_waived(const Report& report);

// Over each case's id and the digests of its inputs and outputs, in id order.
std::string manifest_digest(const Report& report);

// Sets `status` and `manifest_sha256` from the cases and `incomplete_reasons`.
void conclude(Report& report);

std::span<const std::string> case_status_names();
std::span<const std::string> run_status_names();
const std::string& name_of(CaseStatus status);
const std::string& name_of(RunStatus status);

}  // namespace kg
