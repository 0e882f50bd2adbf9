// Reads and writes elements of under 8 bits. Element i of a packed run has the bits from i * width
// on, counted from the lowest bit of the first byte.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kg {

inline std::byte read_code(const std::byte* data, int64_t bit, int width) {
  const int shift = static_cast<int>(bit & 7);
  auto both = std::to_integer<unsigned>(data[bit >> 3]);
  if (shift + width > 8) both |= std::to_integer<unsigned>(data[(bit >> 3) + 1]) << 8;
  return static_cast<std::byte>(both >> shift & ((1U << width) - 1));
}

inline void write_code(std::byte* data, int64_t bit, int width, std::byte code) {
  const int shift = static_cast<int>(bit & 7);
  const unsigned mask = ((1U << width) - 1) << shift;
  const unsigned bits = std::to_integer<unsigned>(code) << shift & mask;
  std::byte* at = data + (bit >> 3);
  at[0] = (at[0] & static_cast<std::byte>(~mask)) | static_cast<std::byte>(bits);
  if (shift + width > 8)
    at[1] = (at[1] & static_cast<std::byte>(~mask >> 8)) | static_cast<std::byte>(bits >> 8);
}

}  // namespace kg
