// Checks more rows of a large output than the fair sample holds. They feed only the worst-element
// test, since they are not picked at random.
#pragma once

#include "judge/judge.hpp"

namespace kg {

// Spends the reference on rows beyond the sample, for both sides at once.
class FurtherRows {
 public:
  // `original` may be null.
  FurtherRows(const std::string& name, const RowView& view, const Truth& sample,
              const Reference& reference, Assessment& candidate, Assessment* original);

  void check(const std::vector<int64_t>& rows);
  // Goes through the rest from both ends, where faults gather, until the cost is spent.
  void scan(double cost);

 private:
  void queue(int64_t row);
  void flush();

  const std::string& name_;
  const RowView& view_;
  const Reference& reference_;
  Assessment& candidate_;
  Assessment* original_;
  // Rows picked for their errors are no fair guide to a guessed scale, so they get at least the
  // least that the fair sample got.
  double least_careful_ = 0;
  double least_staged_ = 0;
  std::vector<bool> seen_;
  std::vector<int64_t> queued_;
};

}  // namespace kg
