// Finds which inputs feed an element of a `custom` op, by moving some of them and calling the
// reference again.
#pragma once

#include <functional>

#include "model/problem.hpp"
#include "tensor/tensor.hpp"

namespace kg {

class Dependence {
 public:
  // `attempt` gives the truth for other inputs, or nothing.
  Dependence(const Problem& problem, Tensors inputs, Tensors truth,
             std::function<Tensors(Tensors)> attempt)
      : problem_(problem),
        inputs_(std::move(inputs)),
        truth_(std::move(truth)),
        attempt_(std::move(attempt)) {}

  bool is_elementwise() const;
  // Whether an output follows choices, as a top-k's or a quantiser's does. True if that cannot be
  // told.
  bool has_jumps(const std::string& output);
  // About how many inputs feed one element of an output.
  double terms_in(const TensorSpec& output);

 private:
  std::map<std::string, double> shares_that_move(double share) const;
  bool mixes_places() const;
  bool finds_a_jump(const std::string& output) const;

  const Problem& problem_;
  Tensors inputs_;
  Tensors truth_;
  std::function<Tensors(Tensors)> attempt_;
  std::map<std::string, double> terms_;
  std::map<std::string, bool> has_jumps_;
};

}  // namespace kg
