#pragma once

#include <cstdint>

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

struct Expected {
  double value = 0;
  Slack careful;        // a kernel that keeps its intermediates in the accumulator's type
  Slack staged;         // what rounding them to the tensors' dtype adds
  int32_t residue = 0;  // what an i64 value loses by being a double
};

}  // namespace kg
