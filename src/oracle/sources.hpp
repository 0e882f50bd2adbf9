#pragma once

#include "exec/saved_case.hpp"
#include "exec/sides.hpp"
#include "judge/judge.hpp"

namespace kg {

// What others than the two sides give at a step. Either may be empty, and may throw HelperFailed.
struct TruthSources {
  // A `custom` case's reference: each output, and NAME_scale for some.
  std::function<Tensors(const Step&, const Tensors& inputs, const Cut&)> reference;
  // A kernel that is taken to be right. In a sequence that is the original, started from the
  // candidate's state. Otherwise it is the op's simple kernel, which gives nothing if it cannot
  // run.
  std::function<Tensors(const Problem&, const Step&, const Tensors& inputs)> witness;
};

// From kernels, or from what --save kept of them. The arguments must outlive the result.
TruthSources live_sources(const CaseContext& context, const Sides& sides);
TruthSources saved_sources(const Case& one, SavedCase& saved);

// The truth according to a reference kernel's results. The problem must outlive it.
Reference reference_from(const Problem& problem, std::function<Tensors(const Cut&)> values);

}  // namespace kg
