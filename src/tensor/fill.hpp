// Generates a tensor's values from a seed and the distribution that the case names.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/tensor.hpp"

namespace kg {

struct Fill {
  enum class Kind : uint8_t { normal, uniform, integers, every, constant, values };

  Kind kind = Kind::normal;
  // Mean and deviation; low and high, which only `every` includes; the constant; or the values,
  // cycled.
  std::vector<double> numbers{0, 1};

  static Fill normal(double mean, double deviation) { return {Kind::normal, {mean, deviation}}; }
  static Fill uniform(double low, double high) { return {Kind::uniform, {low, high}}; }
  static Fill integers(double low, double high) { return {Kind::integers, {low, high}}; }
  static Fill constant(double value) { return {Kind::constant, {value}}; }
  static Fill values(std::vector<double> values) { return {Kind::values, std::move(values)}; }
  // Normal for floats that have a sign, a coin for bools, small whole numbers for integers.
  static Fill default_for(DType dtype);

  bool is_random() const { return kind != Kind::constant && kind != Kind::values; }
  bool operator==(const Fill&) const = default;
};

// A row-major tensor whose values are the same on every machine and with any number of threads.
Tensor make_filled(DType dtype, const Shape& shape, const Fill& fill, uint64_t seed);

}  // namespace kg
