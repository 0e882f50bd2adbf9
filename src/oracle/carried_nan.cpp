#include "oracle/carried_nan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "oracle/spread.hpp"

namespace kg {
namespace {

bool is_nan(double value) { return std::isnan(value); }

// A number far above the others, one far below, and one among them. None if there is no NaN.
std::vector<Reference> with_numbers_for_nans(const Tensors& inputs, const OtherTruth& other) {
  std::array<Tensors, 3> replaced{inputs, inputs, inputs};
  bool has_nan = false;
  for (const auto& [name, tensor] : inputs) {
    if (!is_floating(tensor.dtype())) continue;
    const Layout stored = tensor.layout.without_broadcast();
    const std::vector<double> values = tensor.viewed_as(stored).values();
    if (std::ranges::none_of(values, is_nan)) continue;
    has_nan = true;
    const double typical = typical_size(values) > 0 ? typical_size(values) : 0.5;
    const double far = std::min(32 * typical, info(tensor.dtype()).largest);
    const std::array numbers{far, -far, typical};
    for (size_t i = 0; i < numbers.size(); ++i) {
      std::vector<double> changed = values;
      std::ranges::replace_if(changed, is_nan, numbers[i]);
      const Tensor made = Tensor::from_values(tensor.dtype(), stored.shape, changed);
      replaced[i][name] = made.broadcast_to(tensor.shape());
    }
  }
  std::vector<Reference> references;
  for (size_t i = 0; has_nan && i < replaced.size(); ++i)
    references.push_back(other(fmt::format("without_nan{}", i), std::move(replaced[i])));
  return references;
}

}  // namespace

Reference marking_carried_nans(Reference reference, Tensors inputs, OtherTruth other,
                               std::function<bool(const std::string&)> is_watched) {
  const auto others = std::make_shared<std::optional<std::vector<Reference>>>();
  reference.rows = [rows = std::move(reference.rows), inputs = std::move(inputs),
                    other = std::move(other), is_watched = std::move(is_watched),
                    others](const RowsByOutput& wanted) {
    ExpectedByOutput truth = rows(wanted);
    if (std::ranges::none_of(truth, [&](const auto& output) {
          return is_watched(output.first) &&
                 std::ranges::any_of(output.second, is_nan, &Expected::value);
        }))
      return truth;
    if (!*others) *others = with_numbers_for_nans(inputs, other);
    std::vector<ExpectedByOutput> numbered;
    for (const Reference& one : others->value()) numbered.push_back(one.rows(wanted));
    for (auto& [name, elements] : truth) {
      // Through an FFT, every element depends on every input in its last digits.
      std::vector<double> values;
      for (const ExpectedByOutput& one : numbered) {
        for (const Expected& element : one.at(name)) values.push_back(element.value);
      }
      const double least_change = 0x1p-36 * typical_size(values);
      for (size_t i = 0; i < elements.size() && is_watched(name); ++i) {
        if (!is_nan(elements[i].value)) continue;
        double least = INFINITY;
        double most = -INFINITY;
        for (const ExpectedByOutput& one : numbered) {
          least = std::fmin(least, one.at(name)[i].value);
          most = std::fmax(most, one.at(name)[i].value);
        }
        // An undefined result, or one that a masked-out NaN has spoilt, does not move, and stays
        // free.
        elements[i].carries_nan = least + least_change < most;
      }
    }
    return truth;
  };
  return reference;
}

}  // namespace kg
