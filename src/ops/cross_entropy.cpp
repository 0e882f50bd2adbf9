#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/random.hpp"
#include "ops/authoring.hpp"
#include "ops/exponentials.hpp"
#include "ops/gradients.hpp"

namespace kg {
namespace {

// A row's loss is logsumexp(x) - (1 - s) x[target] - s mean(x), where s is `label_smoothing`. It
// errs as logsumexp does. A careful kernel may also round log-probabilities and partial sums to
// storage, and store the gradient before it is scaled.

// One row of logits with its target. Kernels subtract the target's logit from the log of the sum,
// or take it from log-probabilities, which they may have stored.
class Row {
 public:
  Row(const Problem& problem, const Tensors& inputs, int64_t row)
      : precision_(saved_precision(problem, "x")),
        x_(read_row(inputs.at("x"), row)),
        exponentials_(x_, precision_),
        target_(static_cast<int64_t>(inputs.at("target").at(row))),
        is_ignored_(target_ == problem.params.integer("ignore_index")),
        smoothing_(problem.params.number("label_smoothing")) {}

  Expected loss() const {
    if (is_ignored_) return {0};
    const double log_sum = exponentials_.log_sum();
    const double picked = log_sum - x_[target_];
    const double step2 = square(precision_.storage) + square(precision_.arithmetic);
    Expected loss{(1 - smoothing_) * picked, log_sum_error() + Slack{4 * step2 * square(picked)},
                  Slack{square(precision_.storage * log_sum)}};
    if (smoothing_ > 0) {
      std::vector<double> gaps = x_;
      for (double& gap : gaps) gap = log_sum - gap;
      const Terms terms = Terms::of(gaps);
      const double weight = smoothing_ / static_cast<double>(x_.size());
      loss.value += weight * terms.total;
      loss.careful = loss.careful + (precision_.sum(terms) + precision_.sum(Terms::of(x_)) +
                                     Slack{4 * step2 * square(terms.total)}) *
                                        weight;
    }
    // Libraries give NaN, infinity or a large number for a class that cannot occur.
    return std::isfinite(loss.value) ? loss : Expected{NAN};
  }

  // pulled weight (p - q), where q is the smoothed target.
  void gradient(double pulled, double weight, bool has_common_factor,
                std::span<Expected> out) const {
    const double upstream = pulled * weight;
    const double log_sum = exponentials_.log_sum();
    if (!std::isfinite(log_sum)) return void(std::ranges::fill(out, Expected{NAN}));
    if (is_ignored_) return;
    const auto classes = static_cast<double>(x_.size());
    const double u = precision_.storage;
    const double step2 = square(u) + square(precision_.arithmetic);
    // Like rows have like sums, so this error does not average out over them.
    Slack error = log_sum_error();
    // Autograd adds up the smoothed target, whose equal terms all round the same way.
    if (smoothing_ > 0) error.drift += classes * precision_.accumulator / 2;
    const double shift = error.drift + std::sqrt(error.noise) / 2;
    const double common = has_common_factor || smoothing_ > 0 ? 2 * u : 0;
    const double lost = precision_.underflow * (smoothing_ > 0 ? classes : 1);
    for (int64_t j = 0; j < std::ssize(x_); ++j) {
      const double p = exponentials_.probabilities[j];
      const double q = smoothing_ / classes + (j == target_ ? 1 - smoothing_ : 0);
      const double log_p = p > 0 ? x_[j] - log_sum : 0;
      const Slack relative{step2 * (2 + square(log_p)), error.noise, std::expm1(shift) + common};
      const Slack slack = relative * p + Slack{2 * step2 * square(q), 0, common * q} +
                          Slack{square(std::min(p, precision_.underflow))};
      // Fused kernels store the gradient in the forward pass, where it may be subnormal.
      const double flushed =
          std::abs(pulled) * std::min(std::abs(weight * (p - q)), precision_.underflow);
      out[j] = {upstream * (p - q),
                slack * upstream + Slack{square(precision_.underflow), 0, lost * p + flushed},
                Slack{0, square(u * log_sum)} * (upstream * p)};
    }
  }

 private:
  // As for logsumexp: a relative error of the sum is an absolute one of its logarithm.
  Slack log_sum_error() const {
    const double log_total2 = square(std::log(exponentials_.terms.total));
    return exponentials_.sum_error +
           Slack{square(precision_.arithmetic) * (1 + 2 * square(exponentials_.max) + log_total2) +
                 square(precision_.storage) * (3 + 2 * log_total2)};
  }

  Precision precision_;
  std::vector<double> x_;
  Exponentials exponentials_;
  int64_t target_;
  bool is_ignored_;
  double smoothing_;
};

bool is_reduced(const Params& params) { return params.text("reduction") != "none"; }

// What each row's loss counts for. A mean of no rows is undefined.
double row_weight(const Problem& problem, const Tensors& inputs) {
  if (problem.params.text("reduction") != "mean") return 1;
  const std::vector<double> targets = inputs.at("target").values();
  const auto kept =
      std::ssize(targets) - std::ranges::count(targets, problem.params.number("ignore_index"));
  return kept > 0 ? 1 / static_cast<double>(kept) : NAN;
}

Expected total_of(const std::vector<Expected>& losses, const Precision& precision) {
  std::vector<double> values(losses.size());
  std::ranges::transform(losses, values.begin(), &Expected::value);
  const Terms terms = Terms::of(values);
  // Few rows, or like ones, may all err the same way.
  const double alike = terms.count < 48 ? 0.5 : std::sqrt(terms.repetition);
  // PyTorch stores the partial sums of a cascade, and the count.
  const double stores = 2 + std::log2(terms.count + 1) / 2;
  const double stored = precision.storage * std::abs(terms.total);
  Expected total{terms.total, precision.sum(terms) +
                                  Slack{stores * square(stored), 0, terms.repetition * 2 * stored}};
  for (const Expected& loss : losses) {
    total.careful =
        total.careful + loss.careful + Slack{0, 0, alike * std::sqrt(loss.careful.noise)};
    total.staged = total.staged + loss.staged + Slack{0, 0, alike * std::sqrt(loss.staged.noise)};
  }
  return total;
}

// The last class, the first, an ignored row, and then others with every fifth ignored.
std::vector<double> default_targets(const Params& params) {
  const int64_t classes = std::max<int64_t>(params.integer("cols"), 1);
  std::vector<double> targets(61);
  Random random(0);
  for (size_t i = 0; i < targets.size(); ++i) {
    const int64_t drawn = i == 0 ? classes - 1 : i == 1 ? 0 : random.below(classes);
    targets[i] = i % 5 == 2 ? params.number("ignore_index") : static_cast<double>(drawn);
  }
  return targets;
}

class CrossEntropyGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"x", "out"}; }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const double weight = row_weight(problem, inputs);
    const bool reduced = is_reduced(problem.params);
    const auto compute = [&](int64_t row, std::span<Expected> out) {
      const double pulled = inputs.at("grad_out").at(reduced ? 0 : row);
      Row(problem, inputs, row).gradient(pulled, weight, reduced, out);
    };
    return {{"grad_x", expect_rows(rows.at("grad_x"), problem.params.integer("cols"), compute)}};
  }
};

class CrossEntropy final : public Op {
 public:
  std::string_view name() const override { return "cross_entropy"; }
  std::string_view summary() const override {
    return "-log(softmax(x))[target] for each row, with ignored rows and label smoothing";
  }

  std::vector<ParamSpec> params() const override {
    return {size_param("rows"), size_param("cols"), number_param("ignore_index", -100),
            number_param("label_smoothing", 0), choice_param("reduction", {"none", "mean", "sum"})};
  }

  void complete(Params& params) const override {
    const double ignored = params.number("ignore_index");
    if (ignored != std::trunc(ignored) || std::abs(ignored) > 0x1p53)
      throw Error("[cross_entropy] expected a whole ignore_index but got {}", ignored);
    params["ignore_index"] = static_cast<int64_t>(ignored);
    if (std::holds_alternative<bool>(params.at("reduction")))
      throw Error("[cross_entropy] expected reduction to be none, mean or sum");
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const int64_t rows = params.integer("rows");
    const DType dtype = dtype_param(params);
    TensorSpec target = input_tensor("target", DType::i64, {rows}, {"row"});
    target.fill = Fill::values(default_targets(params));
    return {input_tensor("x", dtype, {rows, params.integer("cols")}, {"row", "column"}), target,
            is_reduced(params) ? output_tensor("out", dtype, {})
                               : output_tensor("out", dtype, {rows}, {"row"})};
  }

  void check(const Problem& problem) const override {
    for (const TensorSpec& own : tensors(problem.params)) {
      require_shape(problem, own.name, own.layout.shape);
      if (own.name != "target") require_floating(problem, own.name);
    }
    if (const DType dtype = problem.tensor("target").layout.dtype;
        dtype != DType::i64 && dtype != DType::i32)
      throw Error("[cross_entropy] expected target to be i64 or i32 but got {}", name_of(dtype));
    if (problem.params.integer("cols") < 1)
      throw Error("[cross_entropy] expected cols to be 1 or more");
    if (const double smoothing = problem.params.number("label_smoothing");
        !(smoothing >= 0 && smoothing <= 1))
      throw Error("[cross_entropy] expected label_smoothing from 0 to 1 but got {}", smoothing);
  }

  void check_values(const Problem& problem, const Tensors& inputs) const override {
    if (!inputs.contains("target")) return;
    const double classes = problem.params.number("cols");
    for (const double target : inputs.at("target").values()) {
      if ((target >= 0 && target < classes) || target == problem.params.number("ignore_index"))
        continue;
      throw Error(
          "[cross_entropy] expected each target to be ignore_index, or from 0 to {}, but "
          "got {}",
          classes - 1, target);
    }
  }

  double flops(const Problem& problem) const override {
    return 5.0 * problem.tensor("x").layout.count();
  }

  Sampling sampling(const Problem& problem, const TensorSpec& /*output*/) const override {
    const double row_cost = 60 * problem.params.number("cols") + 200;
    if (is_reduced(problem.params)) return {{}, row_cost * problem.params.number("rows")};
    return {{0}, row_cost};
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const auto compute = [&](int64_t row, std::span<Expected> out) {
      out[0] = Row(problem, inputs, row).loss();
    };
    if (!is_reduced(problem.params)) return reference_by_rows(rows, 1, compute);
    std::vector<int64_t> all(problem.params.integer("rows"));
    std::iota(all.begin(), all.end(), 0);
    const Expected total = total_of(expect_rows(all, 1, compute), saved_precision(problem, "x"));
    const double weight = row_weight(problem, inputs);
    return {{"out", {{total.value * weight, total.careful * weight, total.staged * weight}}}};
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& declared) const override {
    std::vector<Probe> probes = logit_probes(problem);
    const std::vector<double> targets = declared.at("target").values();
    // A masked target has no loss, and one such row would leave a sum or a mean undefined.
    for (Probe& probe : probes) {
      ProbeRule& rule = probe.edits.front().rule;
      rule = [masking = rule, targets](double draw, const Shape& index) {
        const double logit = masking(draw, index);
        return std::isinf(logit) && static_cast<double>(index[1]) == targets[index[0]] ? draw
                                                                                       : logit;
      };
    }
    return probes;
  }

  // Smoothing that the case leaves off stays off.
  Params other_scalars(const Problem& problem) const override {
    const double smoothing = problem.params.number("label_smoothing");
    if (smoothing == 0) return {};
    return {{"label_smoothing", smoothing < 0.5 ? smoothing + 0.25 : smoothing / 2}};
  }

  const Gradients* gradients() const override {
    static const CrossEntropyGradients gradients;
    return &gradients;
  }
};

}  // namespace

const Op& cross_entropy_op() {
  static const CrossEntropy op;
  return op;
}

}  // namespace kg
