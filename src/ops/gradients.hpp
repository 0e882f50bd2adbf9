// Defines how an op adds a backward pass, and joins the two passes so that a gradient is judged
// like any other output.
#pragma once

#include "model/op.hpp"
#include "ops/precision.hpp"

namespace kg {

// The truth for one set of inputs. It may keep work from call to call.
using BoundReference = std::function<ExpectedByOutput(const RowsByOutput&)>;

// The backward pass of an op, for `"mode": "forward_backward"`. Such a problem holds the op's own
// tensors, then an upstream gradient for each differentiable output, then "grad_NAME" for each
// differentiable input; `TensorSpec::gradient_of` ties them together.
class Gradients {
 public:
  virtual ~Gradients() = default;

  // The inputs and outputs that are differentiable unless the case says otherwise.
  virtual std::vector<std::string> tensors() const = 0;
  // Inputs that are differentiable only where the case says so, such as an additive mask.
  virtual std::vector<std::string> optional_tensors() const { return {}; }

  // Of the backward pass alone; by default twice the forward pass.
  virtual double flops(const Problem& problem) const;
  // As in Op, for the outputs "grad_NAME". `rows` names no other, and may name any of them.
  virtual Sampling sampling(const Problem& problem, const TensorSpec& gradient) const;
  virtual ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                                     const RowsByOutput& rows) const = 0;
  // For a pass whose rows have costly work in common. The problem outlives the result.
  virtual BoundReference bind(const Problem& problem, Tensors inputs) const;
  // They run after the op's own and before those for the upstream gradients, which every op gets.
  virtual std::vector<Probe> probes(const Problem& /*problem*/) const { return {}; }
};

// For a backward pass that may start from the stored output "out": it is only as precise as the
// narrower of that and `input`.
Precision saved_precision(const Problem& problem, std::string_view input);

// What a sum gains in error when its running total is stored `stores` times, as backward kernels do
// that add each block's share to the gradient in memory.
Slack stored_partial_sums(const Precision& precision, const Terms& terms, double stores);

bool has_backward(const Problem& problem);

// Op's methods of the same names, over both passes. Whatever judges or times a case calls these.
double flops_of(const Problem& problem);
Sampling sampling_of(const Problem& problem, const TensorSpec& output);
BoundReference reference_of(const Problem& problem, Tensors inputs);
std::vector<Probe> probes_of(const Problem& problem, const Tensors& declared);

}  // namespace kg
