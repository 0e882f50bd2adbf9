// Estimates each element's rounding error from a few runs of a reference. budget_meter.hpp makes
// the runs.
#pragma once

#include <span>
#include <vector>

namespace kg {

// How far each element of one output moves over a few runs with random roundings.
class Spread {
 public:
  // `roundoff` is that of the output's dtype. The truth must outlive this.
  Spread(std::span<const double> truth, double roundoff) : truth_(truth), roundoff_(roundoff) {}

  // One run's errors; NaN where it says nothing of an element.
  void add(std::vector<double> errors);
  int runs() const { return runs_; }

  // Root mean squares. One that chance has made small is drawn toward those of the other elements.
  std::vector<double> deviations() const;
  // That of the relative error which all elements have in common.
  double lean() const;
  // From 0, where elements err independently, to 1, where one rounding moves them all.
  double coherence() const;

 private:
  std::span<const double> truth_;
  double roundoff_;
  std::vector<double> squares_;
  std::vector<unsigned char> samples_;
  std::vector<double> previous_;
  int runs_ = 0;
  double squared_leans_ = 0;
  double squared_correlations_ = 0;
};

// The median size of the finite values that are not zero, from a sample.
double typical_size(std::span<const double> values);
double largest_size(std::span<const double> values);

}  // namespace kg
