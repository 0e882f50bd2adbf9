#include "ops/exponentials.hpp"

namespace kg {

Exponentials::Exponentials(std::span<const double> logits, const Precision& precision)
    : probabilities(logits.size()) {
  for (const double logit : logits) {
    if (logit > max || std::isnan(logit)) max = logit;
  }
  if (is_empty()) return;
  std::ranges::transform(logits, probabilities.begin(),
                         [&](double logit) { return std::exp(logit - max); });
  terms = Terms::of(probabilities);
  for (double& probability : probabilities) {
    probability /= terms.total;
    // Up to a few last places, a term is rounded coarsely and mostly one way.
    if (probability < 8 * precision.accumulator)
      absorbed += std::min(probability, precision.accumulator);
  }
  sum_error = precision.sum(terms) * (1 / terms.total);
  sum_error.drift += absorbed;
}

// Shifted logits show exp without the maximum, a finite stand-in for minus infinity, and a maximum
// that rows share. Spread ones show narrow exponents, constant ones a narrow sum, and a dominant
// column a dropped end. Minus infinity shows a NaN from a tile or a row that has no finite logit.
std::vector<Probe> logit_probes(const Problem& problem) {
  const int64_t last = problem.tensor("x").layout.shape.back() - 1;
  const double overflowing = overflowing_exponent(problem);
  // Below the finite numbers that kernels use for minus infinity, where the dtype reaches.
  const double far_below = problem.accumulate == Accumulate::f16 ? -3e4 : -1e5;
  const auto minus_infinity_where = [](auto hidden) -> ProbeRule {
    return [hidden](double draw, const Shape& index) { return hidden(index) ? -INFINITY : draw; };
  };
  return {
      {"logits shifted far up", {{"x", normal_rule(overflowing, 2)}}},
      {"rows shifted far apart",
       {{"x",
         [overflowing](double draw, const Shape& index) {
           return draw + (index[0] % 2 == 0 ? -overflowing : overflowing / 4);
         }}}},
      {"logits shifted far down", {{"x", normal_rule(far_below, 2)}}},
      {"widely spread logits", {{"x", normal_rule(0, 24)}}},
      {"constant rows",
       {{"x", [](double, const Shape& index) { return 0.3 * (index[0] % 7) - 1; }}}},
      {"the last column dominant",
       {{"x", [last](double draw, const Shape& index) { return index[1] == last ? 20 : draw; }}}},
      {"the first column dominant",
       {{"x", [](double draw, const Shape& index) { return index[1] == 0 ? 20 : draw; }}}},
      {"minus infinity in the leading columns",
       {{"x", minus_infinity_where([last](const Shape& index) {
           return index[1] < (index[0] % 2 == 0 ? last * 3 / 4 : last);
         })}}},
      {"rows of minus infinity",
       {{"x", minus_infinity_where([](const Shape& index) { return index[0] % 2 == 0; })}}},
  };
}

}  // namespace kg
