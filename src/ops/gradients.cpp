#include "ops/gradients.hpp"

#include <algorithm>

#include "ops/probe.hpp"

namespace kg {
namespace {

// Null for a forward case, and for `custom`, whose reference computes both passes.
const Gradients* gradients_in(const Problem& problem) {
  return has_backward(problem) ? problem.op->gradients() : nullptr;
}

// Every op with a backward pass gets these. A constant upstream gradient shows a narrow sum or a
// missing mean term, one in the end rows alone a lost row, and a tiny one a needless cast to f16.
std::vector<Probe> upstream_probes(const Problem& problem) {
  Probe constant{"a constant upstream gradient"};
  Probe ends{"an upstream gradient in the first and last rows alone"};
  Probe tiny{"a tiny upstream gradient"};
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.gradient_of.empty() || !spec.is_read()) continue;
    constant.edits.push_back({spec.name, normal_rule(0.3, 0)});
    // Sums over rows are then short, so a lost end cannot hide in them.
    const Shape shape = spec.layout.without_broadcast().shape;
    const size_t axis = std::max<size_t>(shape.size(), 2) - 2;
    ends.edits.push_back({spec.name, [shape, axis](double draw, const Shape& index) {
                            const bool inner =
                                !shape.empty() && index[axis] > 0 && index[axis] + 1 < shape[axis];
                            return inner ? 0 : draw;
                          }});
    tiny.edits.push_back({spec.name, normal_rule(0, tiny_scale(problem))});
  }
  return {constant, ends, tiny};
}

}  // namespace

double Gradients::flops(const Problem& problem) const { return 2 * problem.op->flops(problem); }

Sampling Gradients::sampling(const Problem& problem, const TensorSpec& gradient) const {
  Sampling sampling = problem.op->Op::sampling(problem, gradient);
  sampling.row_cost *= 2;
  return sampling;
}

BoundReference Gradients::bind(const Problem& problem, Tensors inputs) const {
  return [this, &problem, inputs = std::move(inputs)](const RowsByOutput& rows) {
    return reference(problem, inputs, rows);
  };
}

Precision saved_precision(const Problem& problem, std::string_view input) {
  const DType read = problem.tensor(input).layout.dtype;
  const DType written = problem.tensor("out").layout.dtype;
  return {problem, roundoff(read) > roundoff(written) ? read : written};
}

Slack stored_partial_sums(const Precision& precision, const Terms& terms, double stores) {
  const double largest2 = std::max(terms.peak * terms.peak, terms.total * terms.total);
  if (!(terms.squares > 0)) return {};
  const double mean_square = (terms.squares + largest2) / 4;  // of the running total
  const double one_store = precision.storage * precision.storage * mean_square +
                           precision.underflow * precision.underflow;
  // Equal shares are all rounded the same way.
  const double aligned = precision.storage * std::abs(terms.total) / 3 + precision.underflow;
  return {stores * one_store, 0, terms.repetition * stores * aligned};
}

bool has_backward(const Problem& problem) {
  return !problem.tensors.empty() && !problem.tensors.back().gradient_of.empty();
}

double flops_of(const Problem& problem) {
  const Gradients* gradients = gradients_in(problem);
  return problem.op->flops(problem) + (gradients != nullptr ? gradients->flops(problem) : 0);
}

Sampling sampling_of(const Problem& problem, const TensorSpec& output) {
  const Gradients* gradients = output.gradient_of.empty() ? nullptr : gradients_in(problem);
  return gradients != nullptr ? gradients->sampling(problem, output)
                              : problem.op->sampling(problem, output);
}

BoundReference reference_of(const Problem& problem, Tensors inputs) {
  const Gradients* gradients = gradients_in(problem);
  BoundReference backward = gradients != nullptr ? gradients->bind(problem, inputs) : nullptr;
  return [&problem, inputs = std::move(inputs),
          backward = std::move(backward)](const RowsByOutput& rows) {
    RowsByOutput of_outputs;
    RowsByOutput of_gradients;
    for (const auto& entry : rows)
      (problem.tensor(entry.first).gradient_of.empty() ? of_outputs : of_gradients).insert(entry);
    ExpectedByOutput result;
    if (!of_outputs.empty()) result = problem.op->reference(problem, inputs, of_outputs);
    if (!of_gradients.empty()) result.merge(backward(of_gradients));
    return result;
  };
}

std::vector<Probe> probes_of(const Problem& problem, const Tensors& declared) {
  std::vector<Probe> probes = problem.op->probes(problem, declared);
  if (const Gradients* gradients = gradients_in(problem)) {
    std::ranges::move(gradients->probes(problem), std::back_inserter(probes));
  }
  if (has_backward(problem))
    std::ranges::move(upstream_probes(problem), std::back_inserter(probes));
  return probes;
}

}  // namespace kg
