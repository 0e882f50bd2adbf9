// Defines the figures that a report gives on each output's errors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kg {

// One tensor, a, against another, b.
struct Comparison {
  bool allclose = true;  // |a - b| <= atol + rtol * |b| everywhere
  double rtol = 0;
  double atol = 0;
  double relative_l2 = 0;  // |a - b|_2 / |b|_2
  double max_abs = 0;
  bool finite = true;  // a has no NaN, and is infinite only where b is the same infinity
  bool passed = true;  // the verdict, which `allclose` need not share
  // Against the reference only: the error over each budget, above 1 when outside it.
  std::optional<double> tight_score;
  std::optional<double> loose_score;
  // The worst error among the checked elements, in last places of the dtype. It is against the
  // reference, or against the original where there is none.
  std::optional<double> max_ulp;
};

struct OutputMetrics {
  std::string decided_by;  // "budget", "tolerance", "exact", or "original" with no reference
  std::optional<double> relative_l2_limit;  // from the case's `tolerance`
  int64_t rows_total = 0;
  int64_t rows_checked = 0;           // against the reference; 0 when there is none
  std::vector<int64_t> rows_sampled;  // those behind the fp64 figures; empty when all are
  std::optional<bool> bitwise_equal;
  std::optional<Comparison> candidate_vs_original;
  std::optional<Comparison> candidate_vs_fp64_sample;
  std::optional<Comparison> original_vs_fp64_sample;
};

}  // namespace kg
