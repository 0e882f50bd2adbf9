#include "ops/authoring.hpp"
#include "ops/gradients/shipped.hpp"

namespace kg {
namespace {

Tensor transposed(const Tensor& matrix) { return matrix.viewed_as(matrix.layout.permuted({1, 0})); }

// Each gradient is itself a matmul, and may err as one does.
Problem product_problem(const Problem& problem, const TensorSpec& gradient) {
  const Shape& shape = gradient.layout.shape;
  Problem product = problem;
  product.params =
      problem.params.with({{"m", shape[0]},
                           {"n", shape[1]},
                           {"k", problem.params.integer(gradient.gradient_of == "a" ? "n" : "m")},
                           {"dtype", std::string(name_of(gradient.layout.dtype))}});
  product.tensors = problem.op->tensors(product.params);
  return product;
}

class MatmulGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"a", "b", "out"}; }

  double flops(const Problem& problem) const override {
    return problem.op->flops(problem) *
           (problem.tensor("a").differentiable + problem.tensor("b").differentiable);
  }

  Sampling sampling(const Problem& problem, const TensorSpec& gradient) const override {
    const Problem product = product_problem(problem, gradient);
    return problem.op->sampling(product, product.tensor("out"));
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& upstream = inputs.at("grad_out");
    ExpectedByOutput result;
    for (const auto& [name, wanted] : rows) {
      const Tensors factors = name == "grad_a"
                                  ? Tensors{{"a", upstream}, {"b", transposed(inputs.at("b"))}}
                                  : Tensors{{"a", transposed(inputs.at("a"))}, {"b", upstream}};
      const Problem product = product_problem(problem, problem.tensor(name));
      result[name] =
          std::move(problem.op->reference(product, factors, {{"out", wanted}}).at("out"));
    }
    return result;
  }

  std::vector<Probe> probes(const Problem& problem) const override {
    const double longest = std::max(problem.params.number("m"), problem.params.number("n"));
    const ProbeRule modest = same_sign_rule(std::min(1.0, std::sqrt(32 / (longest + 1))));
    return {{"same-sign terms in the gradients",
             {{"a", modest}, {"b", normal_rule(0, 1)}, {"grad_out", modest}}}};
  }
};

}  // namespace

const Gradients& matmul_gradients() {
  static const MatmulGradients gradients;
  return gradients;
}

}  // namespace kg
