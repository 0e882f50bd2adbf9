// Holds the shorthands with which an op declares its params and tensors, and computes its reference
// row by row.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "ops/precision.hpp"
#include "ops/probe.hpp"

namespace kg {

ParamSpec size_param(std::string name, std::optional<int64_t> fallback = {});
ParamSpec integer_param(std::string name, int64_t fallback);
ParamSpec number_param(std::string name, std::optional<double> fallback = {});
ParamSpec flag_param(std::string name);
// The first choice is the default.
ParamSpec choice_param(std::string name, std::vector<std::string> choices);
ParamSpec derived_param(std::string name, ParamSpec::Kind kind, std::string derived);

TensorSpec input_tensor(std::string name, DType dtype, const Shape& shape,
                        std::vector<std::string> axes = {});
TensorSpec output_tensor(std::string name, DType dtype, const Shape& shape,
                         std::vector<std::string> axes = {});

// One run along the last axis.
std::vector<double> read_row(const Tensor& tensor, int64_t row);

// The reference of an op whose one output, "out", has independent rows of `width` elements.
ExpectedByOutput reference_by_rows(
    const RowsByOutput& rows, int64_t width,
    const std::function<void(int64_t, std::span<Expected>)>& compute);

// The same for any one output.
std::vector<Expected> expect_rows(const std::vector<int64_t>& wanted, int64_t width,
                                  const std::function<void(int64_t, std::span<Expected>)>& compute);

inline double square(double x) { return x * x; }

}  // namespace kg
