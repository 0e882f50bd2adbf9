// Cuts a sequence into stages and steps. A sequence is a case in which one kernel is called many
// times, with state carried in its `inout` tensors.
#pragma once

#include "model/case.hpp"
#include "model/step.hpp"

namespace kg {

// A run of positions that is covered `chunk` at a time.
struct Stage {
  std::string name;
  std::string phase;  // what its time is called
  int64_t length = 0;
  int64_t chunk = 1;
};

bool is_sequence(const Case& one);

// Those that are not empty. Each side may have a chunk of its own.
std::vector<Stage> stages_of(const Case& one, const KernelSpec& side);

// A plain case has one.
std::vector<Step> steps_of(const Case& one, const KernelSpec& side);
// The inputs that get new values at every step.
std::vector<std::string> fresh_inputs(const Case& one);

// Throws NodeError for a sequence that cannot be run.
void check_sequence(const Case& one);

}  // namespace kg
