// Guesses from the shapes and dtypes of a `custom` case what its error budgets need to know, since
// its mathematics is unknown.
#pragma once

#include "model/op.hpp"

namespace kg {

// In all of a case's tensors. Past this many, measuring its budgets is costly.
int64_t elements_of(const Problem& problem);
constexpr int64_t most_measured_elements = 1 << 19;

// Of the finite values.
double mean_square(std::span<const double> values);

// Whether a `custom` case's reference can be run on some indices of its `sample_axis` alone.
bool has_sample_axes(const Problem& problem);

// Matrices of narrow floats, and of the codes that quantised ones come in, may be summed there.
bool may_meet_tensor_cores(const TensorSpec& input);
// A kernel may turn them into a rounded bias, whose error even a value of zero has.
bool reads_zero_points(const Problem& problem);
// How many terms an element may be the sum of, going by the shapes alone.
double most_terms(const Problem& problem, const TensorSpec& output);
// The type in which a kernel may keep a product's operands, or a stage's results. Nothing where no
// input is floating.
std::optional<DType> storage_of(const Problem& problem);

// A budget from the values alone, for where none can be measured. `scales` holds each element's sum
// of absolute terms, or NaN where the reference gave none; it may be empty.
std::vector<Expected> custom_expectations(const Problem& problem, const TensorSpec& output,
                                          std::span<const double> values,
                                          std::span<const double> scales);

}  // namespace kg
