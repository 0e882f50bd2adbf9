// Scores one output of one side against both budgets, and describes where it is wrong.
#pragma once

#include "judge/code_intervals.hpp"
#include "judge/pattern.hpp"
#include "judge/rows.hpp"
#include "judge/standard.hpp"
#include "model/evidence.hpp"
#include "model/metrics.hpp"

namespace kg {

// The reference for some rows of one output.
struct Truth {
  std::vector<int64_t> rows;
  std::vector<Expected> elements;
};

// One side's output, held against the reference row by row.
class Assessment {
 public:
  Assessment(const TensorSpec& spec, const RowView& view, const Standard& standard,
             const Tensors& outputs, const Truth& sample);

  // Rows beyond the fair sample, which feed only the worst-element test.
  void add(const Truth& more);

  const Score& score(Level level) const { return at(level).score; }
  bool is_outside(Level level) const { return score(level).total() > 1; }
  int64_t worst_position(Level level) const { return at(level).worst.position; }
  int64_t rows_checked() const { return rows_checked_; }
  double max_ulp() const { return max_ulp_; }
  // Of the checked elements, the share that is outside `level`.
  double wrong_share(Level level) const;
  // Positions where the truth carries an input's NaN, and the output has a number.
  const std::vector<int64_t>& lost_nans() const { return lost_nans_; }
  // The first position whose index was chosen before, where the truth's are all different.
  std::optional<int64_t> repeated_index() const { return repeated_index_; }
  Comparison comparison() const;
  // As in ErrorMap.
  std::vector<int64_t> histogram(Level level) const;

  // Kind, message and map for an output that is outside `level`. `truth_name` is what it was held
  // against. A right output, if given, shows the extent of the fault in the unchecked rows.
  Observation explain(Level level, std::string_view truth_name, const Tensor* right) const;

 private:
  struct Element {
    int64_t position = 0;
    Expected expected;
    double got = 0;
    double overshoot = -1;
  };
  struct Record {
    Score score;
    Element worst;
    std::optional<WrongElements> wrong;
  };

  const Record& at(Level level) const { return records_[static_cast<size_t>(level)]; }
  std::vector<double> read(const Truth& truth) const;
  void inspect(const Truth& truth, std::span<const double> got);
  // Of the truth's element `i`. Gives its overshoot.
  double tally(const Truth& truth, int64_t i, double got, Level level);
  WrongElements disagreements_with(const Tensor& right, Level level) const;
  WrongElements with_right_sample(std::optional<WrongElements> wrong, Level level) const;
  std::string describe_statistics(Level level) const;

  const TensorSpec& spec_;
  const RowView& view_;
  const Standard& standard_;
  const Truth& sample_;
  JudgedOutput judged_;
  Tensor output_;
  Difference difference_;
  std::array<Record, 2> records_;
  int64_t rows_checked_ = 0;
  int64_t non_finite_ = 0;
  double max_ulp_ = 0;
  std::vector<int64_t> lost_nans_;
  std::optional<int64_t> repeated_index_;
};

}  // namespace kg
