#include "model/evidence.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace kg {
namespace {

// Whether the original has shown itself right where the candidate is not.
bool is_elsewhere(const Observation& ours, const Observation& theirs) {
  // A sequence ends at its first fault, so only what came before that is known to be right.
  if (ours.where && theirs.where && theirs.where->position >= ours.step_end) return true;
  if (theirs.where && theirs.step_end < ours.step_end) return false;
  return !ours.output.empty() && !theirs.output.empty() && ours.output != theirs.output;
}

}  // namespace

Observation at_step(const Step& step, Observation seen, std::optional<int64_t> position,
                    std::optional<int64_t> layer) {
  if (!step.in_sequence()) return seen;
  seen.where = {step.index, step.stage, position.value_or(step.position), layer, seen.output};
  seen.step_end = step.end();
  const std::string positions =
      position || step.count == 1
          ? fmt::format("position {}", seen.where->position)
          : fmt::format("positions {} to {}", step.position, step.end() - 1);
  seen.message.insert(0, fmt::format("step {} ({}, {}{}): ", step.index, step.stage, positions,
                                     layer ? fmt::format(", layer {}", *layer) : ""));
  return seen;
}

Observation lost_original(const Observation& fault) {
  return {
      .kind = FindingKind::original_unavailable,
      .message = fmt::format("{}: {}", name_of(fault.kind), fault.message),
      .side = Side::original,
      .stage = fault.stage,
      .circumstance = is_exhaustion(fault.kind) ? Circumstance::too_costly : fault.circumstance};
}

void mark_shared(Observations& ours, std::span<const Observation> theirs) {
  using enum FindingKind;
  for (Observation& seen : ours) {
    seen.original_too = std::ranges::any_of(theirs, [&](const Observation& other) {
      if (is_elsewhere(seen, other)) return false;
      // To lose precision is a milder degree of wrong values.
      if (seen.kind == precision_loss && (other.kind == mismatch || other.kind == non_finite))
        return true;
      // A few wrong elements are no excuse for many.
      return other.kind == seen.kind && seen.wrong_elements <= 10 * other.wrong_elements + 16;
    });
  }
}

Observations of_side(Side side, Observations seen) {
  std::erase_if(seen, [&](const Observation& one) { return one.side != side; });
  return seen;
}

bool has_kind(std::span<const Observation> seen, FindingKind kind) {
  return std::ranges::count(seen, kind, &Observation::kind) > 0;
}

void Evidence::add(Observations more, const std::string& stage, const std::string& lead) {
  for (Observation& one : more) {
    one.stage = stage;
    one.message.insert(0, lead);
    seen.push_back(std::move(one));
  }
}

}  // namespace kg
