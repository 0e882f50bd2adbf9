#pragma once

#include <list>

#include "run/trial.hpp"

namespace kg {

// What one side did, kept after its memory has gone.
struct SideSummary {
  const Kernel* kernel = nullptr;
  Params params;
  SideRecord record;
  bool used_threads = false;
};

struct Validation {
  std::vector<Finding> findings;
  std::string skip_reason;
  std::map<std::string, OutputMetrics> metrics;
  std::vector<std::string> probes;
  // The declared values and, if they have passed too, new values of the same kind.
  std::list<Trial> trials;
  SideSummary candidate;
  std::optional<SideSummary> original;
  bool original_is_right = false;
  bool unsupported = false;  // the candidate said so of the declared values
  double kernel_seconds = 0;
};

// Runs every check on values and memory. The context must outlive the result.
Validation validate(const CaseContext& context);

// The finding for a result that is right but not the same as on an earlier call.
Finding nondeterminism(const Case& one, const Trial& trial, const Tensors& outputs);

}  // namespace kg
