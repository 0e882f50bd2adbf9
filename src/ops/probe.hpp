#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/problem.hpp"

namespace kg {

// With new values and a new scalar, which every case gets, this makes 12 calls a side.
constexpr size_t max_op_probes = 10;

// Gives a probe's value for one element from a standard normal draw and the element's index.
using ProbeRule = std::function<double(double draw, const Shape& index)>;

struct ProbeEdit {
  std::string tensor;
  ProbeRule rule;
};

// Other values for the declared shape. Tensors that it does not edit keep the declared values.
struct Probe {
  std::string name;  // completes "with ...": "the last key dominant"
  std::vector<ProbeEdit> edits;
};

// mean + deviation * draw.
ProbeRule normal_rule(double mean, double deviation);
// Between `low` and about twice that.
ProbeRule same_sign_rule(double low);

// Whether results between stages may be held in a type with little range, f16 or narrower. Probes
// then keep to values whose squares and sums fit.
bool has_narrow_range(const Problem& problem);
// A factor that takes normal values far toward zero without making most of them subnormal.
double tiny_scale(const Problem& problem);

// Whether a probe may replace this tensor's values.
bool is_rewritable(const TensorSpec& spec);

// The declared inputs with the probe's edits; nothing when it may edit none of its tensors.
std::optional<Tensors> apply(const Probe& probe, const Problem& problem, const Tensors& declared,
                             uint64_t seed);

}  // namespace kg
