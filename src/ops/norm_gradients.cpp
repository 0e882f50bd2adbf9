#include "base/parallel.hpp"
#include "ops/gradients.hpp"
#include "ops/norm.hpp"

namespace kg {
namespace {

// A row's mean and reciprocal deviation. The forward pass may save both in the tensors' dtype.
struct Statistics {
  Statistics() = default;
  Statistics(std::vector<double> x, bool centred, double eps, const Precision& precision) {
    const auto count = static_cast<double>(x.size());
    const double step2 = square(precision.arithmetic) + square(precision.storage);
    Slack mean_error;
    if (centred) {
      const Terms terms = Terms::of(x);
      mean = terms.total / count;
      mean_error = precision.sum(terms) * (1 / count) + Slack{square(precision.arithmetic * mean)};
    }
    for (double& value : x) value = square(value - mean);
    const Terms squares = Terms::of(x);
    const double total = squares.total + eps * count;
    scale = std::sqrt(count / total);

    const Slack computed = mean_error * scale;
    shift = shared_by_row(computed + Slack{square(precision.storage * mean) +
                                           (centred ? square(precision.underflow) : 0)} *
                                         scale);
    stretch = shared_by_row(precision.sum(squares) * (0.5 / total)) +
              Slack{0, step2 + computed.noise / count,
                    std::min(1.0, computed.noise + square(computed.drift))};
    for (const double term : x) {
      if (term < precision.accumulator * squares.total) stretch.drift += term / total / 2;
    }
    staged_stretch = {0, 2 * square(precision.storage),
                      precision.underflow * square(scale) + std::min(1.0, shift.shared)};
    noise = step2;
  }

  // (x - mean) * scale, as an operand of further products.
  Expected normalized(double x) const {
    const double value = (x - mean) * scale;
    return {value, shift + (stretch + Slack{noise}) * value,
            (staged_stretch + Slack{noise}) * value};
  }

  double mean = 0;
  double scale = 0;
  Slack shift;    // the mean's error, in deviations
  Slack stretch;  // the scale's, relative
  Slack staged_stretch;
  double noise = 0;
};

class NormPass {
 public:
  NormPass(const Problem& problem, const Tensors& inputs)
      : x_(inputs.at("x")),
        upstream_(inputs.at("grad_out")),
        weight_(inputs.at("weight").values()),
        centred_(inputs.contains("bias")),
        eps_(problem.params.number("eps")),
        precision_(problem, x_.dtype()),
        step2_(square(precision_.arithmetic) + square(precision_.storage)),
        rows_alike_(chance_of_equal(first_column_of(x_))),
        scales_alike_(square(common_scale_rounding(problem, inputs))) {}

  // scale * (h - mean(h) - n mean(h n)), with h the upstream gradient times the weight, and n the
  // normalized x. RMSNorm has no mean(h).
  void input_gradient(int64_t row, std::span<Expected> out) const {
    std::vector<double> n = read_row(x_, row);
    std::vector<double> h = read_row(upstream_, row);
    Statistics stats(n, centred_, eps_, precision_);
    // Equal rows of x share these errors, which then do not average out over unequal gradients.
    stats.shift.drift += std::sqrt(rows_alike_ * stats.shift.shared);
    for (Slack* slack : {&stats.stretch, &stats.staged_stretch})
      slack->drift += std::sqrt(std::max(rows_alike_, scales_alike_) * slack->shared);
    std::vector<double> products(n.size());
    for (size_t j = 0; j < n.size(); ++j) {
      n[j] = (n[j] - stats.mean) * stats.scale;
      h[j] *= weight_[j];
      products[j] = h[j] * n[j];
    }
    const Expected level = centred_ ? mean_of(h) : Expected{};
    Expected slope = mean_of(products);
    // PyTorch, among others, sums h x and takes the mean's part out afterwards.
    const double offset = stats.mean * stats.scale;
    if (centred_)
      slope.careful = slope.careful +
                      shared_by_row(precision_.sum(Terms::of(h))) * (2 * offset / std::ssize(h));
    const Slack shift = stats.shift;
    slope.careful = slope.careful + shift * level.value;
    const double second_order = shift.shared + square(shift.drift);

    for (size_t j = 0; j < n.size(); ++j) {
      const double along = n[j] * slope.value;
      const double value = h[j] - level.value - along;
      const double terms2 = square(h[j]) + square(level.value) + square(along);
      const auto stretched = [&](const Slack& stretch) {
        return stretch * value + stretch * (2 * along);
      };
      const Slack careful = stretched(stats.stretch) + level.careful + slope.careful * n[j] +
                            shift * slope.value +
                            Slack{step2_ * (terms2 + square(value)) + square(precision_.underflow),
                                  0, second_order * std::abs(level.value)} +
                            Slack{square(precision_.arithmetic * offset * slope.value)};
      const Slack staged = stretched(stats.staged_stretch) + level.staged + slope.staged * n[j] +
                           Slack{2 * step2_ * terms2};
      out[j] = {value * stats.scale, careful * stats.scale, staged * stats.scale};
    }
  }

  // The sum over rows of the upstream gradient: times the normalized x for the weight, and alone
  // for the bias.
  std::vector<Expected> parameter_gradient(bool of_weight) const {
    const int64_t rows = x_.shape()[0];
    const int64_t cols = x_.shape()[1];
    std::vector<Statistics> stats(of_weight ? rows : 0);
    parallel_for(std::ssize(stats), 1 + 8192 / (cols + 16), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        stats[i] = {read_row(x_, i), centred_, eps_, precision_};
    });
    const double x_repetition = of_weight ? repetition_in(x_) : 1;
    // A broadcast upstream gradient repeats down each column, however much its columns differ.
    const double repetition = x_repetition * repetition_in(first_column_of(upstream_));
    std::vector<Expected> out(cols);
    parallel_for(cols, 256, [&](int64_t begin, int64_t end) {
      std::vector<Column> columns(end - begin);
      std::vector<double> x(columns.size());
      std::vector<double> upstream(columns.size());
      for (int64_t i = 0; i < rows; ++i) {
        upstream_.read(i * cols + begin, upstream);
        if (of_weight) x_.read(i * cols + begin, x);
        for (size_t j = 0; j < columns.size(); ++j)
          columns[j].add(upstream[j], of_weight ? stats[i].normalized(x[j]) : Expected{1});
      }
      for (int64_t j = begin; j < end; ++j) {
        Column& column = columns[j - begin];
        column.terms.repetition = repetition;
        out[j] = total_of(column, of_weight, x_repetition);
      }
    });
    return out;
  }

 private:
  struct Column {
    void add(double upstream, const Expected& factor) {
      const double term = upstream * factor.value;
      terms.count += term != 0 ? 1 : 0;
      terms.total += term;
      terms.squares += term * term;
      terms.peak = std::max(terms.peak, std::abs(terms.total));
      careful = careful + factor.careful * upstream;
      staged = staged + factor.staged * upstream;
      if_alike += std::abs(upstream) * std::sqrt(factor.careful.noise + factor.careful.shared);
    }

    Terms terms;
    Slack careful;
    Slack staged;
    double if_alike = 0;  // the error, were every row rounded the same way
  };

  Expected total_of(const Column& column, bool of_weight, double x_repetition) const {
    const Terms& terms = column.terms;
    Expected total{terms.total, column.careful + precision_.sum(terms), column.staged};
    if (of_weight) {
      // Rows of one distribution have much the same scale, and so much the same rounding of it.
      total.careful =
          total.careful + Slack{step2_ * terms.squares + terms.count * square(precision_.underflow),
                                x_repetition * square(column.if_alike),
                                precision_.storage * std::abs(terms.total)};
    }
    total.careful = total.careful + stored_in_blocks(terms);
    total.staged.noise += step2_ * (terms.squares + square(terms.peak));
    return total;
  }

  // Kernels commonly add row after row to a block's partial sum, which is kept in the tensors'
  // dtype. Longer blocks lose too much: PyTorch's CPU LayerNorm sums all of a thread's rows so, and
  // rightly fails in f16 and bf16 from 128 of them.
  Slack stored_in_blocks(const Terms& terms) const {
    constexpr double most_rows = 64;
    if (terms.count < 2) return {};
    const double rows = std::min(terms.count, most_rows);
    const double blocks = terms.count / rows;
    const double equal = std::pow(square(terms.total) / (terms.count * terms.squares), 16);
    const Terms block{rows, terms.total / blocks, terms.squares / blocks, terms.peak / blocks,
                      std::isfinite(equal) ? equal : 0};
    const Slack one = stored_partial_sums(precision_, block, rows);
    return {one.noise * blocks, 0, one.drift * blocks};
  }

  static Tensor first_column_of(const Tensor& matrix) {
    Layout column = matrix.layout;
    column.shape[1] = std::min<int64_t>(column.shape[1], 1);
    return matrix.viewed_as(std::move(column));
  }

  // Of terms that are themselves products of rounded operands.
  Expected mean_of(std::span<const double> values) const {
    const auto count = static_cast<double>(values.size());
    const Terms terms = Terms::of(values);
    const Slack rounded{2 * step2_ * (terms.squares + square(terms.total)) +
                        count * square(precision_.underflow)};
    return {terms.total / count, shared_by_row(precision_.sum(terms) + rounded) * (1 / count),
            shared_by_row(rounded) * (1 / count)};
  }

  const Tensor& x_;
  const Tensor& upstream_;
  std::vector<double> weight_;
  bool centred_;
  double eps_;
  Precision precision_;
  double step2_;  // one operation, whose result may then be rounded to be an operand
  double rows_alike_;
  double scales_alike_;
};

class NormGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"x", "weight", "bias", "out"}; }

  // Any one column of a parameter's gradient needs the statistics of every row.
  Sampling sampling(const Problem& problem, const TensorSpec& gradient) const override {
    if (gradient.gradient_of == "x") return Gradients::sampling(problem, gradient);
    return {{}, 100.0 * problem.tensor("x").layout.count()};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const NormPass pass(problem, inputs);
    const auto of_x = [&](int64_t row, std::span<Expected> out) { pass.input_gradient(row, out); };
    ExpectedByOutput result;
    for (const auto& [name, wanted] : rows) {
      result[name] = name == "grad_x" || wanted.empty()
                         ? expect_rows(wanted, problem.params.integer("cols"), of_x)
                         : pass.parameter_gradient(name == "grad_weight");
    }
    return result;
  }

  // This shows a scale or a mean that is treated as constant. The terms that take out the mean and
  // the slope are small beside random upstream gradients.
  std::vector<Probe> probes(const Problem& problem) const override {
    const int64_t last = problem.params.integer("cols") - 1;
    const auto pattern = [last](double size) -> ProbeRule {
      return [=](double draw, const Shape& index) {
        const double sign = (index[0] + index[1]) % 3 == 0 ? -1 : 1;
        return size * (sign * (index[1] == last ? 16 : 1) + draw / 4);
      };
    };
    return {{"an upstream gradient that follows x",
             {{"x", pattern(1)}, {"weight", same_sign_rule(1)}, {"grad_out", pattern(1.0 / 16)}}}};
  }
};

}  // namespace

const Gradients* Norm::gradients() const {
  static const NormGradients gradients;
  return &gradients;
}

}  // namespace kg
