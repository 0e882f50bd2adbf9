#include "tensor/every_value.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "tensor/convert.hpp"

namespace kg {
namespace {

std::vector<double> all_values(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  std::vector<double> values(size_t{1} << bits_of(dtype));
  for (size_t bits = 0; bits < values.size(); ++bits)
    decode(dtype, reinterpret_cast<const std::byte*>(&bits), std::span(&values[bits], 1));
  return values;
}

std::vector<double> edges(DType dtype, const Fill& fill) {
  std::vector<double> values{0.0, info(dtype).largest, lowest(dtype)};
  const int last = std::ilogb(info(dtype).largest);
  for (int exponent = std::ilogb(last_place(dtype, 0)); exponent <= last; ++exponent) {
    const double power = std::ldexp(1.0, exponent);
    for (const double edge : {power - last_place(dtype, power / 2), power,
                              power + last_place(dtype, power), 1.5 * power})
      values.insert(values.end(), {edge, -edge});
  }
  // An end that the dtype cannot hold may round to just outside the range.
  for (const double end : fill.numbers) {
    const double step = last_place(dtype, end);
    values.insert(values.end(), {end - step, end, end + step});
  }
  round_to(dtype, values);
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (!is_floating(dtype)) return values;
  *std::ranges::find(values, 0.0) = 0.0;
  values.insert(std::ranges::find(values, 0.0), -0.0);
  return values;
}

}  // namespace

std::vector<double> values_to_cover(DType dtype, const Fill& fill) {
  std::vector<double> values = bits_of(dtype) <= 16 ? all_values(dtype) : edges(dtype, fill);
  std::erase_if(values, [&](double value) {
    return std::isnan(value) || value < fill.numbers[0] || value > fill.numbers[1];
  });
  return values;
}

Tensor with_every_value(DType dtype, const Shape& shape, const Fill& fill, uint64_t seed) {
  const std::vector<double> needed = values_to_cover(dtype, fill);
  const int64_t count = element_count(shape);
  std::vector<double> values = needed;
  Random random(seed);
  while (std::ssize(values) < count) {
    const int64_t at = random.below(std::ssize(needed));
    const double gap = needed[std::min(at + 1, std::ssize(needed) - 1)] - needed[at];
    const bool has_gaps = bits_of(dtype) > 16 && std::isfinite(gap);
    // The gaps on either side of a power of two hold no other value.
    if (has_gaps && gap <= 2 * last_place(dtype, needed[at]) && random.below(64) != 0) continue;
    values.push_back(has_gaps ? needed[at] + gap * random.uniform() : needed[at]);
  }
  for (int64_t i = std::ssize(values); i > 1; --i)
    std::swap(values[i - 1], values[random.below(i)]);
  return Tensor::from_values(dtype, shape, std::span(values).first(count));
}

}  // namespace kg
