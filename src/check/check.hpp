// Runs the one validation loop: it calls the two sides on the oracle's values, and adds what it
// sees to the evidence. It does not decide how much any of that matters.
#pragma once

#include "exec/sides.hpp"
#include "judge/policy.hpp"
#include "oracle/oracle.hpp"

namespace kg {

// What checking and timing one case work with.
struct Examination {
  const Case& definition;
  const Sides& sides;
  Oracle& oracle;
  const Policy& policy;
  Evidence& evidence;
  bool digests_early = false;  // they will be reported, and no kernel shares the tensors
  bool saves_failures = false;
  std::string first_probe;

  bool is_settled() const { return policy.is_settled(evidence.seen); }
};

// Runs both sides on the declared values, then repeats the candidate, then tries the oracle's
// probes. It stops once the verdict cannot change. Throws HelperFailed.
void check(const Examination& exam);

// The later parts of that, for a candidate that has been right so far.
void check_repeats(const Examination& exam);
void check_probes(const Examination& exam);
// Guards and poisons what it allocates. That may also name the cause of a fault that it has shown.
void check_allocations(const Examination& exam);

// Measures a side's peak memory again, where earlier cases or the allocator could change it. A
// kernel that starts quickly is measured in a fresh worker, and any other in one that has run the
// case before. Unless memory `is_judged`, a slight doubt is only recorded.
void measure_memory(const Examination& exam, bool is_judged);

}  // namespace kg
