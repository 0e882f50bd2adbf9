// Defines what a reference gives for each element of an output: its true value, and how far a right
// kernel may be from it.
//
// A careful kernel keeps its intermediate results in the accumulator's type, though it may round a
// product's operands to the tensors' dtype. A staged one rounds after every stage. The tight budget
// describes the first, and the loose budget is twice what the second needs.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace kg {

// The error that a right kernel may make in one element before its result is rounded to storage.
struct Slack {
  double noise = 0;   // squared scale of errors that differ from element to element
  double shared = 0;  // squared scale of errors that a whole row has in common
  double drift = 0;   // bound on errors that may all point the same way

  Slack operator+(const Slack& other) const {
    return {noise + other.noise, shared + other.shared, drift + other.drift};
  }
  // The slack of `factor` times the value.
  Slack operator*(double factor) const {
    return {noise * factor * factor, shared * factor * factor,
            drift * (factor < 0 ? -factor : factor)};
  }
};

// Another result that rounding can lead to, where the op jumps.
struct Alternative {
  double low = 0;
  double high = 0;
  bool needs_staging = false;  // only a kernel that rounds between stages gets there
};

struct Expected {
  double value = 0;
  Slack careful;         // a kernel that keeps its intermediates in the accumulator's type
  Slack staged;          // what rounding them to the tensors' dtype adds
  int32_t residue = 0;   // what a 64-bit integer loses by being a double
  float other_part = 0;  // of a complex element
  // A value that is NaN is undefined, and anything passes, unless this says that an input's NaN
  // has made it so.
  bool carries_nan = false;
  bool is_exact = false;      // the reference has rounded it to a code, which no budget widens
  bool is_selection = false;  // an index that differs from the others along the last axis
  // Of a careful and of a staged kernel: the relative error that all elements have in common.
  std::array<float, 2> lean{};
  const std::vector<Alternative>* alternatives = nullptr;  // its reference owns them
};

}  // namespace kg
