// Measures budgets by running the reference again, with the roundings that a right kernel might
// make.
//
// Near runs scale the roundings far down, so that each element moves in proportion and seldom
// crosses a jump. Scaled back up, they give its deviation. Far runs exaggerate the roundings, and
// show what lies on the other side of the jumps. A few runs understate a budget more often than
// they overstate it, so the work is done in rounds, and a candidate that passes needs no further
// one.
#pragma once

#include <deque>

#include "oracle/budgets.hpp"
#include "oracle/jumps.hpp"
#include "oracle/reference_kernel.hpp"
#include "oracle/spread.hpp"

namespace kg {

constexpr int last_round = 4;

class BudgetMeter {
 public:
  BudgetMeter(ReferenceKernel& kernel, Point point, const Tensors& truth);
  BudgetMeter(const BudgetMeter&) = delete;

  // Rounds count from 1. It is empty if the reference has failed in every run.
  BudgetsByOutput after_round(int round);
  // For a black box that does not keep to f64, once a round has been made.
  const std::map<std::string, DType>& narrowed_outputs() const { return narrowed_; }

 private:
  struct Output {
    Output(const TensorSpec& spec, const Tensor& values);

    const TensorSpec& spec;
    std::vector<double> truth;
    std::vector<double> centre;     // what a run gives with no rounding
    std::array<Spread, 2> spreads;  // careful, and staged
    std::array<Jumps, 2> jumps;
    std::vector<double> inner;  // see inner_roundings.hpp
    std::vector<double> undirected;
  };

  void start();
  Tensors near_run(int index, bool is_staged, double gain);
  void add_near_run(int index, bool is_staged);
  void add_far_runs(int count, bool is_staged);
  void add_directed_runs();
  Budgets budgets_for(const Output& output, const Tensors& plain, const Tensors& original,
                      bool asked_plain);

  ReferenceKernel& kernel_;
  const Problem& problem_;
  Point point_;
  std::deque<Output> outputs_;
  double near_gain_ = 0x1p-16;
  std::array<int, 2> near_runs_{};
  std::array<int, 2> far_runs_{};
  bool has_directed_runs_ = false;
  std::map<std::string, DType> narrowed_;
};

}  // namespace kg
