#pragma once

#include "judge/judge.hpp"

// A `custom` case's reference, whether its values come from a kernel or from a saved case.
namespace kg {

// The indices kept of each `sample_axis`; nothing for whole tensors.
using Cut = std::optional<std::vector<int64_t>>;

struct ReferenceCall {
  Cut cut;
  Tensors results;  // each output, and NAME_scale for some
};

using ReferenceValues = std::function<Tensors(const Cut&)>;

// The problem must outlive it.
Reference reference_from(const Problem& problem, ReferenceValues values);

// Gives what those calls gave. It throws Error when asked for anything else.
ReferenceValues replayed(const Problem& problem, std::vector<ReferenceCall> calls);

// An output's shape in the results of a call.
Shape shape_when_cut(const TensorSpec& spec, const Cut& cut);

}  // namespace kg
