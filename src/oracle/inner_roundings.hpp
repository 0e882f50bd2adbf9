// Moving a black box's inputs does not show the roundings inside it: of an angle made from an
// integer position, say, or of two sums that cancel. Running it once with the processor rounding up
// and once rounding down does. Each element then moves by what f64's roundings cost it, and f32's
// cost 2^29 times as much.
#pragma once

#include <span>
#include <vector>

#include "tensor/tensor.hpp"

namespace kg {

// Nearly the same values. A product of two that came from f32 would be exact in f64.
Tensors with_all_bits(Tensors inputs);

// One output's values in the three modes.
struct DirectedValues {
  std::vector<double> nearest;
  std::vector<double> upward;
  std::vector<double> downward;
};

// False if they differ by more than f64's roundings explain, as after a step in f32 or a rint().
bool differ_by_roundings(const DirectedValues& values);

// How far each element moves, in units of f64's roundoff. On the declared values a vast move is
// taken for a jump, and left out. On a probe's it may be chaos.
std::vector<double> inner_errors(const DirectedValues& values, bool is_probe);

// How far each element errs if every step is half a last place out, either way by chance. That is
// the midpoint of the two directed runs, in which the drift of long sums cancels and an error that
// all steps share, as a coefficient's is, does not. It is at most `inner`, and in the same units.
std::vector<double> undirected_errors(const DirectedValues& values, std::span<const double> inner);

}  // namespace kg
