// Tells a kernel where one call lies in its case. A sequence, such as prefill and then decode, is a
// list of these.
#pragma once

#include <optional>
#include <string>

#include "base/params.hpp"

namespace kg {

// One call. A plain case has one step, which is the default. In a sequence, a step covers `count`
// positions of a stage.
struct Step {
  int64_t index = 0;
  size_t stage_index = 0;
  std::string stage;
  int64_t position = 0;
  int64_t count = 1;
  bool ends_stage = true;
  bool is_last = true;
  std::optional<bool> needs_logits;  // for a decoder

  bool in_sequence() const { return !stage.empty(); }
  int64_t end() const { return position + count; }

  // What the kernel is told of it.
  Params params() const {
    if (!in_sequence()) return {};
    Params told{{"step", index}, {"stage", stage}, {"position", position}, {"count", count}};
    if (needs_logits) told["needs_logits"] = *needs_logits;
    return told;
  }
};

}  // namespace kg
