// Holds what `verify` made of a report: each field that does not follow from the raw data, and what
// could not be checked.
#pragma once

#include "report/summary.hpp"

namespace kg {

struct Disagreement {
  std::string field;  // its path in the case or the report: "outputs.out.sha256.candidate"
  std::string message;
};

struct VerifiedCase {
  std::string id;
  bool tensors = false;  // its saved tensors were digested and judged again
  bool timing = false;
  std::string unchecked;  // why tensors that should have been checked were not
  std::vector<Disagreement> disagreements;
};

struct Verification {
  std::string report;
  std::string commits;  // those that the report compares, in words
  RunStatus report_status = RunStatus::passed;
  std::string manifest_sha256;  // these two as recomputed
  PassCounts pass_counts;
  std::vector<Disagreement> disagreements;  // outside the cases
  std::vector<VerifiedCase> cases;
  bool scores_recomputed = true;  // false when another version of the method scored the report

  size_t disagreement_count() const;
  RunStatus status() const;
};

std::string to_json(const Verification& verification);

}  // namespace kg
