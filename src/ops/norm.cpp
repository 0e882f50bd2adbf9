#include "ops/norm.hpp"

#include <numbers>

namespace kg {

// Rows whose scales lie within a last place of one another round them the same way. In bf16 and f16
// the scale may therefore drift by (1 - 2 / sqrt(rows)) exp(-(pi s / u)^2 / 2) of one rounding, in
// the gradients too. Here u is the dtype's roundoff, and s the relative deviation of 16 rows'
// scales.
double common_scale_rounding(const Problem& problem, const Tensors& inputs) {
  const Tensor& x = inputs.at("x");
  const int64_t rows = x.shape()[0];
  const auto cols = static_cast<double>(x.shape()[1]);
  // The budget lets this much of a shared error through anyway, as chance.
  const double beyond_chance = 1 - 2 / std::sqrt(rows);
  // Wider types round less than they compute, and no kernel keeps its scale in fp8.
  if (bits_of(x.dtype()) != 16 || beyond_chance <= 0) return 0;

  const int64_t sampled = std::min<int64_t>(rows, 16);
  const double eps = problem.params.number("eps");
  double total = 0;
  double squares = 0;
  for (int64_t i = 0; i < sampled; ++i) {
    const Terms row = Terms::of(read_row(x, i * rows / sampled));
    const double mean = inputs.contains("bias") ? row.total / cols : 0;
    const double log_scale = -std::log(row.squares / cols - square(mean) + eps) / 2;
    total += log_scale;
    squares += square(log_scale);
  }
  const double variance = std::max(0.0, squares - square(total) / sampled) / (sampled - 1);
  if (!std::isfinite(total)) return 0;
  // A rounding error is periodic in the value, with a period of at most twice the roundoff. This is
  // what is left of such a wave when averaged over normally spread scales.
  return beyond_chance * std::exp(-variance * square(std::numbers::pi / roundoff(x.dtype())) / 2);
}

std::vector<ParamSpec> Norm::params() const {
  return {size_param("rows"), size_param("cols"), number_param("eps", 1e-5)};
}

std::vector<TensorSpec> Norm::tensors(const Params& params) const {
  const Shape shape{params.integer("rows"), params.integer("cols")};
  const DType dtype = dtype_param(params);
  return {input_tensor("x", dtype, shape), input_tensor("weight", dtype, {shape[1]}),
          output_tensor("out", dtype, shape, {"row", "column"})};
}

void Norm::check(const Problem& problem) const {
  Op::check(problem);
  const double eps = problem.params.number("eps");
  if (!(eps >= 0)) throw Error("[{}] expected eps of 0 or more but got {}", name(), eps);
}

std::vector<Probe> Norm::probes(const Problem& problem, const Tensors& /*declared*/) const {
  const int64_t last = problem.params.integer("cols") - 1;
  const bool narrow = has_narrow_range(problem);
  // A mean square near eps shows where eps is added, and how much of it. Tiny and large values show
  // squares with too little range, a dominant column a dropped end, and constant rows a narrow sum.
  const double near_eps = std::max(std::sqrt(problem.params.number("eps")), tiny_scale(problem));
  const ProbeRule last_dominant = [last, narrow](double draw, const Shape& index) {
    return index[1] == last ? (narrow ? 16 : 256) : draw / 4;
  };
  std::vector<Probe> probes{
      {"a mean square near eps", {{"x", normal_rule(0, near_eps)}}},
      {"tiny values", {{"x", normal_rule(0, tiny_scale(problem))}}},
      {"the last column dominant", {{"x", last_dominant}}},
      {"constant rows",
       {{"x", [](double, const Shape& index) { return 0.3 * (index[0] % 5) - 0.6; }}}},
      {"same-sign rows of unequal size",
       {{"x", [](double draw,
                 const Shape& index) { return (1 + std::abs(draw)) / (1 + index[0] % 4); }}}},
  };
  // The squares overflow f16.
  if (!narrow)
    probes.push_back(
        {"large values",
         {{"x", normal_rule(0, std::min(1024.0, info(problem.dtype()).largest / 4))}}});
  return probes;
}

Params Norm::other_scalars(const Problem& problem) const {
  return {{"eps", problem.params.number("eps") * 2 + 0.5}};
}

double Norm::normalize(std::span<const double> x, std::span<const double> weight, double eps,
                       const Precision& precision, double common_rounding,
                       std::span<Expected> out) {
  std::vector<double> squares(x.size());
  std::ranges::transform(x, squares.begin(), square);
  const Terms terms = Terms::of(squares);
  const double total = terms.total + eps * static_cast<double>(x.size());
  const double scale = std::sqrt(static_cast<double>(x.size()) / total);

  // The root halves the sum's relative error. Both the scale and the scaled x are operands of a
  // product, so each may be rounded to storage.
  const double u2 = square(precision.storage);
  const double one_step = square(precision.arithmetic) + u2;
  Slack careful = shared_by_row(precision.sum(terms) * (0.5 / total)) +
                  Slack{one_step, one_step, common_rounding * precision.storage};
  for (const double term : squares) {
    if (term < precision.accumulator * terms.total) careful.drift += term / total / 2;  // absorbed
  }
  // In stages the mean square, its sum with eps and the root are rounded too, or underflow.
  const Slack staged{u2, 2 * u2,
                     precision.underflow * square(scale) + common_rounding * precision.storage};
  for (size_t j = 0; j < x.size(); ++j) {
    const double value = x[j] * scale * weight[j];
    const Slack underflow{square(precision.underflow * weight[j])};
    out[j] = {value, careful * value + underflow, staged * value};
  }
  return scale;
}

}  // namespace kg
