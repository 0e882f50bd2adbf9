#include "oracle/black_box.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "ops/authoring.hpp"
#include "ops/custom.hpp"
#include "oracle/spread.hpp"
#include "tensor/convert.hpp"

namespace kg {
namespace {

// More than an elementwise op of a few inputs is taken to have.
constexpr double fewest_in_a_sum = 12;

// Each value becomes the root mean square of those near it.
std::vector<double> smoothed(std::vector<double> values) {
  constexpr size_t window = 64;
  for (size_t at = 0; at < values.size(); at += window) {
    const std::span near = std::span(values).subspan(at, std::min(window, values.size() - at));
    std::ranges::fill(near, std::sqrt(mean_square(near)));
  }
  return values;
}

// How far a run in working precision errs about each element, where that is no gross fault.
std::vector<double> errors_nearby(std::span<const double> truth, std::span<const double> got) {
  const double typical = typical_size(truth);
  std::vector<double> errors(truth.size());
  for (size_t i = 0; i < got.size(); ++i) {
    const double error = got[i] - truth[i];
    if (std::abs(error) < std::max(typical, std::abs(truth[i])) / 64) errors[i] = error;
  }
  return smoothed(std::move(errors));
}

// With nothing run in working precision, the reference's own roundings stand in. They are smoothed
// as shares, so that a small element beside large ones keeps a small budget.
std::vector<double> errors_without_witness(const BlackBoxOutput& seen, double rounding) {
  std::vector<double> errors(seen.inner.size());
  for (size_t i = 0; i < errors.size(); ++i)
    errors[i] = seen.inner[i] > 0 ? seen.undirected[i] / seen.inner[i] : 0;
  errors = smoothed(std::move(errors));
  for (size_t i = 0; i < errors.size(); ++i) errors[i] *= rounding * seen.inner[i];
  return errors;
}

// An original may be faulty, so it counts only as far as roundings that all went one way would go.
// A sharp filter's rounded coefficients do go that far.
std::vector<double> plain_errors_of(const BlackBoxOutput& seen, double rounding) {
  if (seen.plain.empty() && seen.original.empty() && !seen.undirected.empty())
    return errors_without_witness(seen, rounding);
  if (seen.original.empty() || seen.inner.empty()) return errors_nearby(seen.truth, seen.plain);
  std::vector<double> errors = errors_nearby(seen.truth, seen.original);
  const std::vector<double> most = smoothed({seen.inner.begin(), seen.inner.end()});
  for (size_t i = 0; i < errors.size(); ++i) errors[i] = std::min(errors[i], rounding * most[i]);
  return errors;
}

// What the reference's own steps would lose, in squared roundings.
std::vector<double> inner_variances(const BlackBoxOutput& seen, size_t width) {
  std::vector<double> variances(seen.truth.size());
  if (seen.inner.empty()) return variances;
  const auto size_at = [&](size_t i) { return std::hypot(seen.slopes[i], seen.truth[i]); };
  for (size_t column = 0; column < width; ++column) {
    // An element's steps may be exact by chance, as a product with a position of 1024 is.
    std::vector<double> shares;
    for (size_t i = column; i < variances.size(); i += width)
      shares.push_back(seen.inner[i] / size_at(i));
    const double usual = typical_size(shares);
    for (size_t i = column; i < variances.size(); i += width) {
      const double moved = std::max(seen.inner[i], usual * size_at(i));
      // Among few terms, or where the op amplifies it, the error is a library function's or a
      // formula's, and so a few roundings.
      const double amplified = std::max(0.0, moved - (seen.terms / 2 + 4) * size_at(i));
      const double error = (2 + 6 / std::sqrt(seen.terms)) * moved + 12 * amplified;
      // Roundings that all go one way add up, where those to the nearest would partly cancel.
      variances[i] = square(error) / seen.terms;
    }
  }
  return variances;
}

// A zero point may become a rounded bias, as large as a block's values get and alike in all its
// terms. This is its variance over that of rounding each value by itself.
double bias_over_slopes(const Problem& problem, const Tensors& inputs) {
  if (!reads_zero_points(problem)) return 0;
  double peak = 0;
  double block = 1;
  double same_signed = 0;
  for (const auto& [name, tensor] : inputs) {
    const std::vector<double> values = tensor.values();
    const double squares = mean_square(values);
    if (!(squares > 0) || !is_floating(tensor.dtype())) continue;
    const std::optional<Quantization>& format = problem.tensor(name).dequantized_from;
    if (format && format->zeros) {
      peak = std::fmax(peak, square(std::ranges::min(values)) / squares);
      const auto blocks = static_cast<double>(element_count(format->grid(tensor.shape())));
      block = std::max(block, static_cast<double>(tensor.count()) / blocks);
    } else if (tensor.layout.rank() > 1) {
      const double mean = std::reduce(values.begin(), values.end()) / std::ssize(values);
      same_signed = std::fmax(same_signed, square(mean) / squares);
    }
  }
  return peak * (1 + block * same_signed) / 2;
}

// With only two such inputs, a sum is taken to be their product, in which no operand is rounded.
// Any other black box is allowed that rounding, in which a bf16 accumulator over a few blocks can
// hide.
bool has_exact_operands(const Problem& problem) {
  const auto is_operand = [](const TensorSpec& spec) {
    return spec.is_read() && is_floating(spec.layout.dtype) && spec.layout.rank() > 1;
  };
  const auto is_exact = [&](const TensorSpec& spec) {
    return is_operand(spec) && dequantizes_exactly(spec);
  };
  return std::ranges::count_if(problem.tensors, is_operand) == 2 &&
         std::ranges::count_if(problem.tensors, is_exact) == 2;
}

}  // namespace

// The tight budget is that of a sum of `terms` terms in order, or what the reference's own steps
// would lose in f32 if that is more, plus one rounding to the tensors' dtype. The loose one also
// allows for cancellation inside, and for the error that a run in working precision has nearby.
Budgets black_box_budgets(const Problem& problem, const TensorSpec& output, const Tensors& inputs,
                          const BlackBoxOutput& seen, bool is_probe) {
  const DType stored = storage_of(problem).value_or(DType::f32);
  const Precision precision(problem, stored);
  const double storage = bits_of(stored) < 32 ? precision.storage : 0;
  const double own_rounding = seen.narrowed_to ? roundoff(*seen.narrowed_to) : 0;
  const double own_underflow =
      seen.narrowed_to ? std::max(underflow(*seen.narrowed_to), 0x1p-124) : 0;
  const double arithmetic =
      std::hypot(precision.arithmetic, seen.narrowed_to ? 4 * roundoff(DType::f32) : 0);
  const bool is_sum = seen.terms > fewest_in_a_sum;
  const bool rounds_operands = is_sum && !has_exact_operands(problem);
  const bool has_narrow_sums = precision.accumulator > roundoff(DType::f32);

  const double rounding = std::min(precision.accumulator, roundoff(DType::f32));

  double repetition = 0;
  double input_size = 1;
  double dequantizing = 0;
  const double bias = bias_over_slopes(problem, inputs);
  bool may_be_cut = precision.operand > 0;
  for (const auto& [name, values] : inputs) {
    may_be_cut |= may_meet_tensor_cores(problem.tensor(name));
    if (!is_floating(values.dtype())) continue;
    dequantizing = std::max(dequantizing, dequantizing_error(problem.tensor(name)));
    repetition = std::max(repetition, repetition_in(values));
    input_size = std::max(input_size, 2 * typical_size(values.values()));
  }
  const bool in_any_order = (is_sum && (may_be_cut || repetition > 0)) || precision.operand > 0;

  const size_t count = seen.truth.size();
  const size_t width =
      std::max<size_t>(output.layout.rank() > 1 ? output.layout.shape.back() : count, 1);
  const std::vector<double> plain_errors = plain_errors_of(seen, rounding);
  const std::vector<double> inner = inner_variances(seen, width < count ? width : 1);
  Budgets budgets(count);
  double typical = 0;
  for (size_t i = 0; i < count; ++i) {
    if (i % width == 0) typical = mean_square(seen.truth.subspan(i, std::min(width, count - i)));
    const double truth = seen.truth[i];
    const double squares = square(seen.slopes[i]);
    const double sizes = squares + square(truth);
    // Terms added one after another, and a few steps beside.
    Slack slack{square(arithmetic) * (has_narrow_sums ? 1 : seen.terms / 8 + 4) * sizes};
    slack.noise = std::max(slack.noise, square(rounding) * inner[i]);
    if (in_any_order) {
      slack = slack + precision.dot({seen.terms, truth,
                                     std::max(squares, square(truth) / seen.terms), 0, repetition});
    }
    // The smallest terms of a long sum no longer move it, and a probe's may all be alike.
    const double reach = is_sum ? std::min(1.0, seen.terms * precision.accumulator) : 0;
    slack.drift += std::abs(truth) * reach / 4 * (is_probe ? 1 : reach);
    const double operands =
        rounds_operands ? std::min(squares, std::max(typical, square(truth))) : 0;
    slack.noise += square(storage) * std::max(operands, square(truth)) +
                   square(own_rounding * truth) +
                   square(dequantizing) * (squares + bias * std::max(squares, typical));
    // What cancels inside, as 1 + erf(x) does, errs by a last place of something larger. In f64 the
    // truth does so too.
    const double hidden = std::min(typical, square(input_size));
    slack.noise +=
        square(4 * roundoff(DType::f64)) * (is_probe ? square(input_size)
                                            : problem.accumulate == Accumulate::f64 ? hidden
                                                                                    : 0) +
        square(own_underflow);
    budgets.careful[i] = std::sqrt(slack.noise);
    budgets.drift[i] = slack.drift;
    budgets.staged[i] = std::sqrt(2 * square(storage) * sizes + square(arithmetic) * hidden +
                                  square(2 * plain_errors[i]));
  }
  // Each row may share one rounding, such as a normaliser's.
  const size_t rows = std::max<size_t>(count / width, 1);
  const double by_rows = is_sum ? 0.3 / std::sqrt(static_cast<double>(rows)) : 0;
  budgets.lean = {(storage + dequantizing) * by_rows, storage * (0.05 + by_rows + seen.lean / 2)};
  return budgets;
}

std::optional<DType> narrowing_in(std::span<const double> results) {
  // Counts, signs and the steps of a quantiser are exact anyway.
  std::set<double> fractions;
  for (size_t i = 0; i < results.size() && fractions.size() < 64; ++i) {
    int exponent = 0;
    const double fraction = std::abs(std::frexp(results[i], &exponent));
    if (std::isfinite(fraction) && results[i] != std::round(results[i])) fractions.insert(fraction);
  }
  for (const DType dtype : {DType::bf16, DType::f16, DType::f32}) {
    std::vector<double> rounded(results.begin(), results.end());
    round_to(dtype, rounded);
    if (!std::ranges::equal(rounded, results, [](double a, double b) { return !(a < b || a > b); }))
      continue;
    const auto needs_its_bits = [&](double fraction) {
      const double shifted = std::ldexp(fraction, info(dtype).mantissa_bits * 3 / 4 + 1);
      return shifted != std::floor(shifted);
    };
    const auto telling = std::ranges::count_if(fractions, needs_its_bits);
    return telling >= (dtype == DType::f32 ? 1 : 16) ? std::optional(dtype) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace kg
