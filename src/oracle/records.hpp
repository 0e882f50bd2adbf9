#pragma once

#include "model/problem.hpp"
#include "model/report.hpp"

namespace kg {

// Sets a result's `inputs` and `outputs`, with their digests. Either side's outputs may be null.
void record_tensors(CaseResult& result, const Problem& problem, const Tensors& inputs,
                    const Tensors* candidate, const Tensors* original,
                    const std::map<std::string, OutputMetrics>& metrics);

}  // namespace kg
