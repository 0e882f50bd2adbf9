#include "oracle/stored_forms.hpp"

#include <algorithm>
#include <cmath>

#include "ops/authoring.hpp"

namespace kg {
namespace {

void pair_parts(const Problem& problem, const TensorSpec& spec, std::span<Expected> parts) {
  const double arithmetic = Precision(problem, spec.layout.dtype).arithmetic;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    for (const size_t own : {i, i + 1}) {
      const double other = parts[own ^ 1].value;
      if (!(std::abs(other) < FLT_MAX)) continue;
      parts[own].other_part = static_cast<float>(other);
      parts[own].careful.noise += square(arithmetic * other / 2);
    }
  }
}

void fit_to_codes(const Quantization& format, std::span<Expected> elements, bool is_probe) {
  const double most_scale = format.has_global_scale ? INFINITY : info(format.scales).largest;
  const double most = std::min(format.largest_code() * most_scale, info(format.values).largest / 2);
  const auto is_beyond = [&](const Expected& element) {
    return std::abs(element.value) > most || element.carries_nan;
  };
  if (is_probe && std::ranges::any_of(elements, is_beyond))
    std::ranges::fill(elements, Expected{NAN});
  for (Expected& element : elements) element.carries_nan = false;
}

}  // namespace

Reference fitted_to_stored_forms(Reference reference, const Problem& problem, bool is_probe) {
  if (!reference.rows) return reference;
  reference.rows = [&problem, is_probe,
                    rows = std::move(reference.rows)](const RowsByOutput& wanted) {
    ExpectedByOutput truth = rows(wanted);
    for (auto& [name, elements] : truth) {
      const TensorSpec& spec = problem.tensor(name);
      if (spec.holds_complex_parts) pair_parts(problem, spec, elements);
      if (spec.dequantized_from) fit_to_codes(*spec.dequantized_from, elements, is_probe);
    }
    return truth;
  };
  return reference;
}

}  // namespace kg
