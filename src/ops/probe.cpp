#include "ops/probe.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace kg {
namespace {

Tensor evaluate(const ProbeRule& rule, const Layout& layout, uint64_t seed) {
  const Shape shape = layout.without_broadcast().shape;
  const DType draw_type = layout.dtype == DType::f64 ? DType::f64 : DType::f32;
  const Tensor draws = make_filled(draw_type, shape, Fill::normal(0, 1), seed);
  const Tensor result = Tensor::allocate(layout.dtype, shape);
  const double largest = info(layout.dtype).largest;
  const double least = lowest(layout.dtype);
  constexpr int64_t block = 2048;
  parallel_for(result.count(), 16 * block, [&](int64_t begin, int64_t end) {
    std::array<double, block> storage;
    Shape index = unravel(begin, shape);
    for (int64_t at = begin; at < end; at += block) {
      const std::span values(storage.data(), std::min(block, end - at));
      draws.read(at, values);
      for (double& value : values) {
        value = rule(value, index);
        if (!std::isinf(value) || !has_infinity(layout.dtype))
          value = std::clamp(value, least, largest);
        for (size_t axis = shape.size(); axis-- > 0;) {
          if (++index[axis] < shape[axis]) break;
          index[axis] = 0;
        }
      }
      result.write(at, values);
    }
  });
  return result.broadcast_to(layout.shape);
}

}  // namespace

ProbeRule normal_rule(double mean, double deviation) {
  return [=](double draw, const Shape&) { return mean + deviation * draw; };
}

ProbeRule same_sign_rule(double low) {
  return [=](double draw, const Shape&) { return low * (1 + std::abs(draw) / 3); };
}

bool has_narrow_range(const Problem& problem) {
  const bool narrow_storage = info(problem.dtype()).largest < 1e5;
  return problem.accumulate == Accumulate::f16 || (problem.storage_intermediates && narrow_storage);
}

double tiny_scale(const Problem& problem) {
  int least_exponent = problem.accumulate == Accumulate::f16 ? info(DType::f16).min_exponent : -126;
  for (const TensorSpec& spec : problem.tensors) {
    const DType dtype = spec.layout.dtype;
    if (is_floating(dtype)) least_exponent = std::max(least_exponent, info(dtype).min_exponent);
  }
  // Where squares are stored narrowly they must stay normal too.
  const int exponent = has_narrow_range(problem) ? least_exponent / 3 : least_exponent + 4;
  return std::ldexp(1.0, std::max(exponent, -24));
}

double overflowing_exponent(const Problem& problem) {
  return problem.dtype() == DType::f64 ? 1024 : 128;
}

bool is_rewritable(const TensorSpec& spec, bool even_integers) {
  const DType dtype = spec.layout.dtype;
  const Layout stored = spec.layout.without_broadcast();
  return spec.is_read() && !spec.file && !spec.generated && !spec.constant &&
         spec.probes != false && (even_integers || is_floating(dtype) || dtype == DType::boolean) &&
         stored.count() > 0 && stored.is_nested();
}

std::optional<Tensors> apply(const Probe& probe, const Problem& problem, const Tensors& declared,
                             uint64_t seed) {
  std::optional<Tensors> edited;
  for (const ProbeEdit& edit : probe.edits) {
    const TensorSpec& spec = problem.tensor(edit.tensor);
    if (!is_rewritable(spec, probe.edits_integers)) continue;
    if (!edited) edited = declared;
    (*edited)[spec.name] =
        evaluate(edit.rule, spec.layout, derive_seed(seed, probe.name + spec.name));
  }
  return edited;
}

}  // namespace kg
