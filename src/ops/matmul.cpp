#include <numbers>

#include "base/parallel.hpp"
#include "ops/authoring.hpp"
#include "ops/gradients.hpp"
#include "ops/matrix.hpp"

namespace kg {
namespace {

// Each element errs as a sum of k products does in Precision::dot. A quantised operand adds the
// error of rounding its values to the working type.

// Under `"accumulate": "i32"`, integer codes that share their scales are summed exactly, and each
// such sum is one term. Only the roundings of the scaling are left. Other ops keep f32's budget.
double inexact_terms(const Problem& problem) {
  if (problem.accumulate != Accumulate::i32) return INFINITY;
  double terms = 4;  // for the scales and zero points
  for (const auto& [name, axis] : {std::pair("a", 1), std::pair("b", 0)}) {
    const TensorSpec& spec = problem.tensor(name);
    const std::optional<Quantization>& format = spec.dequantized_from;
    if (!is_integer(format ? format->codes : spec.layout.dtype)) return INFINITY;
    if (format) terms += static_cast<double>(format->grid(spec.layout.shape)[axis]);
  }
  return terms;
}

// Small integers hide a lost sign, and a sum of two products that saturates 16 bits.
std::vector<Probe> integer_probes(const Problem& problem) {
  std::vector<Probe> probes{{"integers over their whole range", {}, true},
                            {"the largest integers", {}, true},
                            {"the least integers", {}, true},
                            {"the largest integers against the least", {}, true}};
  double largest_sum = problem.params.number("k");
  for (const std::string name : {"a", "b"}) {
    const TensorSpec& spec = problem.tensor(name);
    const DType dtype = spec.layout.dtype;
    if (!is_integer(dtype)) continue;
    const bool has_range = spec.has_declared_fill && spec.fill.kind == Fill::Kind::integers;
    const double low = has_range ? spec.fill.numbers[0] : lowest(dtype);
    const double high = has_range ? spec.fill.numbers[1] - 1 : info(dtype).largest;
    largest_sum *= std::max(-low, high);
    probes[0].edits.push_back({name, [=](double draw, const Shape&) {
                                 const double share = std::erfc(draw / std::numbers::sqrt2) / 2;
                                 return std::floor(low + share * (high - low + 1));
                               }});
    probes[1].edits.push_back({name, normal_rule(high, 0)});
    probes[2].edits.push_back({name, normal_rule(low, 0)});
    probes[3].edits.push_back({name, normal_rule(name == "a" ? high : low, 0)});
  }
  // Whether a sum that overflows wraps or saturates is the kernel's own choice.
  const DType result = problem.tensor("out").layout.dtype;
  const double most =
      std::min<double>(is_integer(result) ? info(result).largest : INFINITY, INT32_MAX);
  if (probes[0].edits.empty() || largest_sum > most) probes.clear();
  return probes;
}

// Of a row of `a` or a column of `b`.
struct Sizes {
  double nonzero = 0;
  double total = 0;
  double squares = 0;
  double largest = 0;

  void add(double value) {
    nonzero += value != 0 ? 1 : 0;
    total += value;
    squares += value * value;
    largest = std::max(largest, std::abs(value));
  }
};

// The wanted rows of `a`, ready to meet any columns of `b`.
class RowsOfProduct {
 public:
  RowsOfProduct(const Problem& problem, const Tensors& inputs, const std::vector<int64_t>& rows)
      : precision_(problem, problem.tensor("out").layout.dtype),
        b_(inputs.at("b")),
        a_(Matrix::gather(inputs.at("a"), rows)),
        a_squared_(a_.squared()),
        repetition_(repetition_in(inputs.at("a")) * repetition_in(b_)),
        dequantizing_a_(problem.tensor("a"), inputs.at("a"), 1),
        dequantizing_b_(problem.tensor("b"), b_, 0),
        inexact_terms_(inexact_terms(problem)) {
    for (int64_t i = 0; i < a_.rows(); ++i) {
      Sizes& sizes = a_sizes_.emplace_back();
      for (const double value : a_.row(i)) sizes.add(value);
    }
  }

  void compute_columns(int64_t first, int64_t width, std::span<Expected> out) const {
    const int64_t depth = a_.columns();
    const int64_t n = b_.shape()[1];
    Matrix b(depth, width);
    std::vector<Sizes> b_sizes(width);
    for (int64_t t = 0; t < depth; ++t) {
      b_.read(t * n + first, b.row(t));
      for (int64_t j = 0; j < width; ++j) b_sizes[j].add(b(t, j));
    }
    // Summing in stages shows partial sums that later cancel, whose rounding errors stay.
    const int64_t stages = std::clamp<int64_t>(depth / 32, 1, 8);
    Matrix total(a_.rows(), width);
    Matrix peak(a_.rows(), width);
    for (int64_t stage = 0; stage < stages; ++stage) {
      add_product(total, a_, b, depth * stage / stages, depth * (stage + 1) / stages);
      std::ranges::transform(peak.values(), total.values(), peak.values().begin(),
                             [](double most, double sum) { return std::max(most, std::abs(sum)); });
    }
    const Matrix squares = product(a_squared_, b.squared());
    for (int64_t i = 0; i < a_.rows(); ++i) {
      for (int64_t j = 0; j < width; ++j) {
        const Sizes& row = a_sizes_[i];
        const Sizes& column = b_sizes[j];
        const double count = std::min(row.nonzero, column.nonzero);
        Expected& element = out[i * n + first + j] =
            expect({count, total(i, j), squares(i, j), peak(i, j), repetition_});
        element.careful = element.careful +
                          dequantizing_a_.from_bias(row.largest, column.total, column.squares) +
                          dequantizing_b_.from_bias(column.largest, row.total, row.squares);
      }
    }
  }

 private:
  Expected expect(const Terms& terms) const {
    // In stages, each product or a few partial sums are rounded to storage.
    const double staged = square(precision_.storage) * (terms.squares + square(terms.peak)) +
                          terms.count * square(precision_.underflow);
    Terms inexact = terms;
    if (inexact_terms_ < terms.count) {
      inexact.count = inexact_terms_;
      inexact.squares += square(terms.peak) / inexact_terms_;
    }
    return {terms.total,
            precision_.dot(inexact) + dequantizing_a_.in(terms) + dequantizing_b_.in(terms),
            {staged}};
  }

  Precision precision_;
  const Tensor& b_;
  Matrix a_;
  Matrix a_squared_;
  std::vector<Sizes> a_sizes_;
  double repetition_;
  Dequantizing dequantizing_a_;
  Dequantizing dequantizing_b_;
  double inexact_terms_;
};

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
    // This shows a narrow accumulator in the sums over m and n, which only the gradients have.
    const double longest = std::max(problem.params.number("m"), problem.params.number("n"));
    const ProbeRule modest = same_sign_rule(std::min(1.0, std::sqrt(32 / (longest + 1))));
    return {{"same-sign terms in the gradients",
             {{"a", modest}, {"b", normal_rule(0, 1)}, {"grad_out", modest}}}};
  }
};

class Matmul final : public Op {
 public:
  std::string_view name() const override { return "matmul"; }
  std::string_view summary() const override { return "out = a b"; }

  std::vector<ParamSpec> params() const override {
    return {size_param("m"), size_param("n"), size_param("k")};
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const DType dtype = dtype_param(params);
    const int64_t m = params.integer("m");
    const int64_t n = params.integer("n");
    const int64_t k = params.integer("k");
    return {input_tensor("a", dtype, {m, k}), input_tensor("b", dtype, {k, n}),
            output_tensor("out", dtype, {m, n}, {"row", "column"})};
  }

  // Integers are welcome here.
  void check(const Problem& problem) const override {
    for (const TensorSpec& own : tensors(problem.params)) {
      require_shape(problem, own.name, own.layout.shape);
    }
  }

  std::optional<int> block_axis(const TensorSpec& tensor) const override {
    return tensor.name == "b" ? 0 : 1;
  }

  double flops(const Problem& problem) const override {
    const Params& params = problem.params;
    return 2 * params.number("m") * params.number("n") * params.number("k");
  }

  Sampling sampling(const Problem& problem, const TensorSpec& /*output*/) const override {
    return {{0}, problem.params.number("n") * (4 * problem.params.number("k") + 100)};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const RowsOfProduct wanted(problem, inputs, rows.at("out"));
    const int64_t n = problem.params.integer("n");
    ExpectedByOutput result;
    std::vector<Expected>& out = result["out"];
    out.resize(rows.at("out").size() * n);
    // Panels of columns keep the fp64 copy of b small.
    const int64_t panel =
        std::clamp<int64_t>((1 << 20) / (problem.params.integer("k") + 1), 8, 128);
    parallel_for(n, panel, [&](int64_t begin, int64_t end) {
      wanted.compute_columns(begin, end - begin, out);
    });
    return result;
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    const int64_t k = problem.params.integer("k");
    // Same-sign terms and constant rows show a narrow accumulator, since their sum only grows. With
    // this factor on one side, a sum of k like terms stays within fp8's range.
    const double modest = std::min(1.0, std::exp2(std::floor(std::log2(64.0 / (k + 1)))));
    const ProbeRule normal = normal_rule(0, 1);
    // A sum of eight terms has a budget too small for a narrow product or a lost end to hide in.
    const ProbeRule few_terms = [k](double draw, const Shape& index) {
      const int64_t t = index[1];
      return t == k - 1 || (t + 7 * k - index[0] % k) % (k / 6 + 1) == 0 || t == 0 ? draw : 0;
    };
    const ProbeRule last_dominant = [k](double draw, const Shape& index) {
      return index[1] == k - 1 ? 16 + draw : draw / 16;
    };
    std::vector<Probe> probes{
        {"same-sign terms",
         {{"a", same_sign_rule(std::sqrt(modest))}, {"b", same_sign_rule(std::sqrt(modest))}}},
        {"constant rows",
         {{"a", normal_rule(0.7 * std::sqrt(modest), 0)},
          {"b", normal_rule(-1.3 * std::sqrt(modest), 0)}}},
        {"only a few terms that are not zero", {{"a", few_terms}, {"b", normal}}},
        {"the last term dominant", {{"a", last_dominant}, {"b", normal}}},
        {"tiny values", {{"a", normal_rule(0, tiny_scale(problem))}, {"b", normal}}},
    };
    if (tiny_scale(problem) < 1e-6) {  // every type here has the range
      probes.push_back({"one operand tiny, and the other and the result huge",
                        {{"a", normal_rule(0, 0x1p-30)}, {"b", normal_rule(0, 0x1p50)}}});
    }
    std::ranges::move(integer_probes(problem), std::back_inserter(probes));
    return probes;
  }

  const Gradients* gradients() const override {
    static const MatmulGradients gradients;
    return &gradients;
  }
};

}  // namespace

const Op& matmul_op() {
  static const Matmul op;
  return op;
}

}  // namespace kg
