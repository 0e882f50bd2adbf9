#pragma once

#include "judge/standard.hpp"
#include "model/metrics.hpp"
#include "ops/decoder/transcript.hpp"

namespace kg {

// Holds one of a decoder's outputs to the truth, a vector at a time, and keeps the totals.
class Tally {
 public:
  struct Verdict {
    double overshoot = 0;  // the error over its limit; above 1 is wrong
    int64_t worst = 0;     // the element to blame
    double allowed = 0;    // for that element
    double largest_error = 0;
  };

  Tally(const Problem& problem, std::string_view output);

  Verdict judge(std::span<const double> got, const TrueVector& truth) const;
  Verdict add(std::span<const double> got, const TrueVector& truth);
  std::string standard_name() const { return standard_.name(Level::loose); }
  OutputMetrics metrics() const;

 private:
  Standard standard_;
  Difference difference_;
  double score_ = 0;
  int64_t vectors_ = 0;
};

}  // namespace kg
