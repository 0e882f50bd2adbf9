#include "judge/further_rows.hpp"

#include <algorithm>
#include <utility>

#include "base/parallel.hpp"

namespace kg {

FurtherRows::FurtherRows(const std::string& name, const RowView& view, const Truth& sample,
                         const Reference& reference, Assessment& candidate, Assessment* original)
    : name_(name),
      view_(view),
      reference_(reference),
      candidate_(candidate),
      original_(original),
      seen_(view.rows()) {
  for (const int64_t row : sample.rows) seen_[row] = true;
  if (!reference.guesses_scales) return;
  least_careful_ = least_staged_ = INFINITY;
  for (const Expected& element : sample.elements) {
    least_careful_ = std::min(least_careful_, element.careful.noise);
    least_staged_ = std::min(least_staged_, element.staged.noise);
  }
}

void FurtherRows::check(const std::vector<int64_t>& rows) {
  for (const int64_t row : rows) queue(row);
  flush();
}

void FurtherRows::scan(double cost) {
  // A formula's step stays in the cache. A user's reference costs a call for each.
  const int64_t step_elements = reference_.is_kernel() ? 1 << 18 : 1 << 16;
  for (int64_t i = 0; i < view_.rows() && (cost -= view_.row_cost()) > 0; ++i) {
    queue(i % 2 == 0 ? view_.rows() - 1 - i / 2 : i / 2);
    if (std::ssize(queued_) * view_.width() >= step_elements) flush();
  }
  flush();
}

void FurtherRows::queue(int64_t row) {
  if (!seen_[row]) queued_.push_back(row);
  seen_[row] = true;
}

void FurtherRows::flush() {
  if (queued_.empty()) return;
  std::ranges::sort(queued_);
  Truth truth{std::exchange(queued_, {}), {}};
  truth.elements = std::move(reference_.rows({{name_, truth.rows}}).at(name_));
  for (Expected& element : reference_.guesses_scales ? truth.elements : std::span<Expected>()) {
    element.careful.noise = std::max(element.careful.noise, least_careful_);
    element.staged.noise = std::max(element.staged.noise, least_staged_);
  }
  const int64_t sides_a_thread = truth.elements.size() > 1 << 14 ? 1 : 2;
  parallel_for(original_ != nullptr ? 2 : 1, sides_a_thread, [&](int64_t side, int64_t end) {
    for (; side < end; ++side) (side == 0 ? candidate_ : *original_).add(truth);
  });
}

}  // namespace kg
