#pragma once

#include "model/op.hpp"

namespace kg {

// Of the finite values.
double mean_square(std::span<const double> values);

// Whether a `custom` case's reference can be run on some indices of its `sample_axis` alone.
bool has_sample_axes(const Problem& problem);

// Whether an output has so few elements, each from many inputs, that their size is a poor guide to
// the size of their terms.
bool is_a_few_sums(const Problem& problem, const TensorSpec& output);
// The NAME_scale for such values, if the squares of each one's terms add up to `squares`.
double scale_from_squares(const Problem& problem, const TensorSpec& output,
                          std::span<const double> values, double squares);

// The error model for values from a user's reference. `scales` holds each element's sum of absolute
// terms, or NaN where the reference gave none; it may be empty.
std::vector<Expected> custom_expectations(const Problem& problem, const TensorSpec& output,
                                          std::span<const double> values,
                                          std::span<const double> scales);

}  // namespace kg
