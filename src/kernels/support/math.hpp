// Does the builtins' arithmetic on rows of float or double, in an order that is the same on every
// machine.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace kg::kernels {

template <class T>
constexpr T minus_infinity = -std::numeric_limits<T>::infinity();

constexpr int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return divide_up(count, step) * step; }

// The sum of term(i) over [first, end). It is pairwise, so its error barely grows with the length.
template <class Term>
auto sum_of(int64_t first, int64_t end, const Term& term) -> decltype(term(first)) {
  constexpr int lanes = 8;
  if (end - first > 32 * lanes) {
    const int64_t middle = first + round_up((end - first) / 2, lanes);
    return sum_of(first, middle, term) + sum_of(middle, end, term);
  }
  std::array<decltype(term(first)), lanes> part{};
  for (; first + lanes <= end; first += lanes) {
    for (int lane = 0; lane < lanes; ++lane) part[lane] += term(first + lane);
  }
  auto total =
      ((part[0] + part[4]) + (part[2] + part[6])) + ((part[1] + part[5]) + (part[3] + part[7]));
  for (; first < end; ++first) total += term(first);
  return total;
}

template <class T>
T sum(const std::vector<T>& row) {
  return sum_of(0, std::ssize(row), [&](int64_t i) { return row[i]; });
}

// out = weights[count] times the matrix at `rows`, whose rows start `pitch` elements apart.
template <class T>
void combine_rows(const T* weights, int64_t count, const T* rows, int64_t pitch, T* out,
                  int64_t width) {
  // Sums of a strip stay in the cache, and sums by chunks keep a long reduction accurate.
  constexpr int64_t strip = 512;
  constexpr int64_t chunk = 256;
  std::fill_n(out, width, T{});
  for (int64_t left = 0; left < width; left += strip) {
    const int64_t columns = std::min(strip, width - left);
    for (int64_t top = 0; top < count; top += chunk) {
      std::array<T, strip> part;
      std::fill_n(part.begin(), columns, T{});
      for (int64_t i = top; i < std::min(count, top + chunk); ++i) {
        const T* row = rows + i * pitch + left;
        for (int64_t j = 0; j < columns; ++j) part[j] += weights[i] * row[j];
      }
      for (int64_t j = 0; j < columns; ++j) out[left + j] += part[j];
    }
  }
}

// What to subtract before exp. An infinite maximum would turn its own row into NaN.
template <class T>
T safe_shift(T maximum) {
  return std::isinf(maximum) ? T{} : maximum;
}

// Replaces each x by exp(x - shift), with a shift that prevents overflow, and returns the shift.
template <class T>
T exponentiate(std::vector<T>& row) {
  T maximum = minus_infinity<T>;
  for (const T x : row) maximum = std::max(maximum, x);
  const T shift = safe_shift(maximum);
  for (T& x : row) x = std::exp(x - shift);
  return shift;
}

// Divides by a sum of exponentials; that is zero only for a row of minus infinity, which stays
// zero.
template <class T>
void normalize(T* row, int64_t count, T total) {
  if (total == 0) return;
  for (int64_t i = 0; i < count; ++i) row[i] /= total;
}

}  // namespace kg::kernels
