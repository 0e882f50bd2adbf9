// Defines what a builtin throws to refuse a call. run() in call.hpp turns each into a status.
#pragma once

#include <stdexcept>

namespace kg::kernels {

// The call is invalid.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The call may be valid, but not for a CPU kernel of ours.
struct Unsupported : std::exception {};

inline void require(bool condition, const char* message) {
  if (!condition) throw Refusal(message);
}

}  // namespace kg::kernels
