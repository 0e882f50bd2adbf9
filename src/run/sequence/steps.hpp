#pragma once

#include "suite/sequence.hpp"

namespace kg {

// One call of a sequence, which covers `count` positions.
struct Step {
  int64_t index = 0;
  size_t stage_index = 0;
  std::string stage;
  int64_t position = 0;
  int64_t count = 0;
  bool ends_stage = false;
  bool is_last = false;
  std::optional<bool> needs_logits;  // for a decoder

  int64_t end() const { return position + count; }
  // What the kernel is told of it.
  Params params() const;
};

std::vector<Step> steps_of(const Case& one, const KernelSpec& side);

}  // namespace kg
