#include <cmath>

#include "kernel.hpp"

namespace zoo {
namespace {

struct Rope {
  const Inputs& in;
  const Numerics& r;
  Traits& traits;
  int64_t dim = in.size("head_dim");
  int64_t rotary = in.size("rotary_dim");
  double theta = in.scalar("theta");
  double start = traits.claim("position_ignored") ? 0 : in.scalar("position");
  bool interleaved = in.flag("interleaved") != traits.claim("other_pairing");
  // Right.
  bool wide_angles = traits.claim("wide_angles");
  bool by_logarithm = traits.claim("by_logarithm");
  bool by_recurrence = traits.claim("by_recurrence");
  bool rounded_table = traits.claim("rounded_table");
  // Wrong.
  int64_t partner = (traits.claim("pairs_from_head_size") ? dim : rotary) / 2;
  int64_t span = traits.claim("frequencies_from_head_size") ? dim : rotary;
  bool bf16_positions = traits.claim("bf16_positions");
  bool f16_frequencies = traits.claim("f16_frequencies");
  double direction = traits.claim("turns_backwards") ? -1 : 1;

  double angle(double position, int64_t pair) const {
    const double exponent = 2.0 * pair / span;
    if (wide_angles) return position * std::pow(theta, -exponent);
    if (by_recurrence) {
      const double ratio = r(std::pow(theta, r(-2.0 / span)));
      for (int64_t step = 0; step < pair; ++step) position = r(position * ratio);
      return position;
    }
    double frequency = by_logarithm ? r.exp(r(-r(exponent) * r(std::log(theta))))
                                    : r(1 / r(std::pow(theta, r(exponent))));
    if (f16_frequencies) frequency = round_to(Format::f16, frequency);
    return r((bf16_positions ? round_to(Format::bf16, position) : r(position)) * frequency);
  }

  double table(double value) const { return rounded_table ? r.stored(value) : r.staged(value); }

  void turn(double* head, double position) const {
    for (int64_t pair = 0; pair < rotary / 2; ++pair) {
      double& x = head[interleaved ? 2 * pair : pair];
      double& y = head[interleaved ? 2 * pair + 1 : pair + partner];
      const double cos = table(std::cos(angle(position, pair)));
      const double sin = table(direction * std::sin(angle(position, pair)));
      const double turned = r(r.staged(x * cos) - r.staged(y * sin));
      y = r(r.staged(x * sin) + r.staged(y * cos));
      x = turned;
    }
  }
};

Values rope(const Inputs& in, const Numerics& r, Traits& traits) {
  const Rope rotation{in, r, traits};
  const int64_t length = in.size("seq_len");
  Values x = in.read("x");
  for (int64_t row = 0; row * rotation.dim < std::ssize(x); ++row) {
    rotation.turn(&x[row * rotation.dim], rotation.start + row % length);
  }
  return x;
}

Values swiglu(const Inputs& in, const Numerics& r, Traits& traits) {
  const bool by_sigmoid = traits.claim("by_sigmoid");
  const bool by_tanh = traits.claim("by_tanh");
  const bool rising_exp = traits.claim("rising_exp");
  const double limit = traits.claim("gate_clamped") ? 7 : HUGE_VAL;
  const auto silu = [&](double x) {
    if (by_sigmoid) return r.staged(x * r.staged(1 / r(1 + r.exp(-x))));
    if (by_tanh) return r.staged(x * r(0.5 + 0.5 * r(std::tanh(x / 2))));
    if (rising_exp) return r.staged(x * r(r.exp(x) / r(1 + r.exp(x))));
    return r.staged(x / r(1 + r.exp(-x)));
  };
  Values gate = in.read("gate");
  Values up = in.read("up");
  if (traits.claim("operands_swapped")) std::swap(gate, up);
  for (size_t i = 0; i < up.size(); ++i) up[i] = r(silu(std::min(gate[i], limit)) * up[i]);
  return up;
}

}  // namespace
}  // namespace zoo

ZOO_KERNEL(rope, "x")
ZOO_KERNEL(swiglu, "gate")
