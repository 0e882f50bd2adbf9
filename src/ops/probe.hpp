// Turns an op's probes into input tensors, and helps to choose values that the case's dtypes can
// hold.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/op.hpp"

namespace kg {

// mean + deviation * draw.
ProbeRule normal_rule(double mean, double deviation);
// Between `low` and about twice that.
ProbeRule same_sign_rule(double low);

// Whether results between stages may be held in a type with little range, f16 or narrower. Probes
// then keep to values whose squares and sums fit.
bool has_narrow_range(const Problem& problem);
// A factor that takes normal values far toward zero without making most of them subnormal.
double tiny_scale(const Problem& problem);
// A value whose exp overflows the type that a kernel computes in.
double overflowing_exponent(const Problem& problem);

// Whether a probe may replace this tensor's values.
bool is_rewritable(const TensorSpec& spec, bool even_integers = false);

// The declared inputs with the probe's edits; nothing when it may edit none of its tensors.
std::optional<Tensors> apply(const Probe& probe, const Problem& problem, const Tensors& declared,
                             uint64_t seed);

}  // namespace kg
