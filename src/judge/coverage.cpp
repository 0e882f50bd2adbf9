#include "judge/coverage.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

namespace kg {
namespace {

// A reference may leave padding or a triangle undefined, but not seven elements in eight.
bool is_ample(int64_t defined, int64_t all) { return 8 * defined > all; }

bool is_defined(const Expected& element) {
  return !std::isnan(element.value) || element.carries_nan;
}

}  // namespace

void Coverage::add(const Truth& sample, const Tensor& candidate) {
  const int64_t defined = std::ranges::count_if(sample.elements, is_defined);
  is_ample_ = is_ample_ || is_ample(defined, std::ssize(sample.elements));
  // Where only some rows are sampled, the defined ones may lie between them.
  if (defined == 0 && std::ssize(sample.elements) == candidate.count() &&
      !std::ranges::all_of(candidate.values(), [](double value) { return std::isnan(value); }))
    ++blank_calls_;
  for (size_t i = 0; i < sample.rows.size() && !is_ample_; ++i) {
    std::vector<bool>& row = defined_[sample.rows[i]];
    row.resize(sample.elements.size() / sample.rows.size());
    for (size_t j = 0; j < row.size(); ++j)
      row[j] = row[j] || is_defined(sample.elements[i * row.size() + j]);
  }
}

Observations Coverage::gap(const std::string& output, bool has_formula) const {
  int64_t defined = 0;
  int64_t all = 0;
  for (const auto& [index, row] : defined_) {
    defined += std::count(row.begin(), row.end(), true);
    all += std::ssize(row);
  }
  if (is_ample_ || all == 0 || is_ample(defined, all) || (has_formula && defined > 0)) {
    if (blank_calls_ == 0) return {};
    return {
        {FindingKind::reference_unavailable,
         fmt::format("at {} of the steps the candidate wrote {}, and its truth is all NaN or was "
                     "never written",
                     blank_calls_, output),
         output}};
  }
  return {{FindingKind::reference_unavailable,
           fmt::format("the truth for {} is NaN, or was never written, in {} of {} elements, so "
                       "next to nothing was checked",
                       output, all - defined, all),
           output}};
}

}  // namespace kg
