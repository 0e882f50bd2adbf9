#include "oracle/gross_faults.hpp"

#include <algorithm>
#include <cmath>

#include "ops/authoring.hpp"
#include "oracle/domain.hpp"
#include "oracle/generic_probes.hpp"
#include "oracle/spread.hpp"

namespace kg {
namespace {

// A low power of such a value leaves f32's range too.
bool is_extreme(double value) {
  const double size = std::abs(value);
  return std::isfinite(size) && size > 0 && (size > 0x1p24 || size < 0x1p-48);
}

}  // namespace

GrossFaults::GrossFaults(const Problem& problem, const Tensors& declared, const Tensors& inputs,
                         const std::function<Reference(const Tensors&)>& truth_on,
                         std::function<bool(const std::string& output)> has_jumps)
    : has_jumps_(std::move(has_jumps)) {
  GenericProbe stretch;
  for (const TensorSpec& spec : problem.tensors) {
    if (!is_variable(spec) || !is_floating(spec.layout.dtype)) continue;
    std::vector<double> values = inputs.at(spec.name).values();
    if (std::ranges::any_of(values, is_extreme)) return;
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    const std::vector<double> usual = declared.at(spec.name).values();
    const double typical = typical_size(values);
    input_size_ = std::max(input_size_, typical);
    is_rescaled_ |=
        largest_size(values) > 2 * largest_size(usual) || 2 * typical < typical_size(usual);
    if (!Domain(spec).is_bounded()) stretch.changes[spec.name] = scaled(8);
  }
  stretched_ = truth_on(apply(stretch, problem, inputs).value_or(inputs));
}

Reference GrossFaults::widened(Reference reference) const {
  if (!stretched_.rows) return reference;
  reference.rows = [this, rows = std::move(reference.rows)](const RowsByOutput& wanted) {
    const double hidden = square(roundoff(DType::f32) * input_size_);
    ExpectedByOutput truth = rows(wanted);
    for (const auto& [name, others] : stretched_.rows(wanted)) {
      for (size_t i = 0; i < others.size(); ++i) {
        Expected& element = truth.at(name)[i];
        element.careful.noise = square(gross_overshoot) * (element.careful.noise + hidden);
        element.lean = {1, 1};  // so that no bias is gross
        if (std::isfinite(element.value) && !std::isfinite(others[i].value)) element = {NAN};
      }
    }
    return truth;
  };
  return reference;
}

bool GrossFaults::counts(const Observation& seen) const {
  return stretched_.rows && seen.kind != FindingKind::precision_loss &&
         !(is_rescaled_ && seen.kind == FindingKind::mismatch && has_jumps_(seen.output));
}

}  // namespace kg
