// The largest case files that are read. tensor/limits.hpp has the largest tensors.
#pragma once

#include <cstddef>

namespace kg {

// Far above real use.
constexpr size_t max_case_file_bytes = size_t{32} << 20;
constexpr size_t max_cases = 100'000;        // in one run, before `exclude` and --only
constexpr size_t max_tensors = 4096;         // in one case
constexpr size_t max_arithmetic_depth = 64;  // of parentheses, and of params that name params

}  // namespace kg
