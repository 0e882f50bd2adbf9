#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/error.hpp"

namespace kg {

// Each target defines this. Throwing Error is the right answer to most inputs.
void fuzz(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace kg

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    kg::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const kg::Error&) {
    return 0;
  }
  return 0;
}
