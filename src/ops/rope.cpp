#include "ops/authoring.hpp"
#include "ops/gradients.hpp"

namespace kg {
namespace {

// Pair t of a head turns by the angle position * theta^(-2t / rotary_dim). The angle's error is
// relative, so a result's grows with the position. The table of sines and cosines may be rounded to
// storage too.

class Rotation {
 public:
  Rotation(const Params& params, const Precision& precision)
      : precision_(precision), interleaved_(params.flag("interleaved")) {
    const int64_t rotary_dim = params.integer("rotary_dim");
    for (int64_t t = 0; t < rotary_dim / 2; ++t) {
      frequencies_.push_back(std::pow(params.number("theta"), -2.0 * t / rotary_dim));
    }
  }

  void turn(const std::vector<double>& x, double position, std::span<Expected> out) const {
    for (size_t d = 0; d < x.size(); ++d) out[d].value = x[d];
    const size_t pairs = frequencies_.size();
    for (size_t t = 0; t < pairs; ++t) {
      const size_t first = interleaved_ ? 2 * t : t;
      const size_t second = interleaved_ ? 2 * t + 1 : t + pairs;
      const double angle = position * frequencies_[t];
      const double cosine = std::cos(angle);
      const double sine = std::sin(angle);
      // The angle may be formed in the accumulator's type, where the power's exponent errs too,
      // or from the last pair's by a rounded ratio.
      const double steps = std::abs(std::log(frequencies_[t])) + static_cast<double>(t);
      const double angle_error = precision_.arithmetic * (1 + std::abs(angle) * (1 + steps / 2));
      const double turned = square(angle_error) * (square(x[first]) + square(x[second]));
      out[first] = combine(x[first] * cosine, -x[second] * sine, turned);
      out[second] = combine(x[second] * cosine, x[first] * sine, turned);
    }
  }

 private:
  // The sine and cosine are operands, which may be rounded to storage; in stages the products are.
  Expected combine(double left, double right, double angle_noise) const {
    const double rounded = square(precision_.storage) * (square(left) + square(right)) +
                           8 * square(precision_.underflow);
    // Every head reuses one table, so its rounding does not average out over rows.
    const double table_drift = precision_.storage / 4 * std::abs(left + right);
    return {left + right, {angle_noise + rounded, 0, table_drift}, {rounded}};
  }

  Precision precision_;
  bool interleaved_;
  std::vector<double> frequencies_;
};

// The upstream gradient, turned back.
class RopeGradients final : public Gradients {
 public:
  std::vector<std::string> tensors() const override { return {"x", "out"}; }
  double flops(const Problem& problem) const override { return problem.op->flops(problem); }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& upstream = inputs.at("grad_out");
    const Rotation rotation(problem.params, saved_precision(problem, "x"));
    const double start = problem.params.number("position");
    const auto compute = [&](int64_t row, std::span<Expected> out) {
      rotation.turn(read_row(upstream, row),
                    -start - static_cast<double>(row % upstream.shape()[2]), out);
    };
    return {{"grad_x", expect_rows(rows.at("grad_x"), upstream.shape()[3], compute)}};
  }
};

class Rope final : public Op {
 public:
  std::string_view name() const override { return "rope"; }
  std::string_view summary() const override { return "rotary position embedding"; }

  std::vector<ParamSpec> params() const override {
    return {size_param("batch", 1),
            size_param("heads"),
            size_param("seq_len"),
            size_param("head_dim"),
            derived_param("rotary_dim", ParamSpec::Kind::size, "head_dim"),
            number_param("theta", 10000),
            integer_param("position", 0),
            flag_param("interleaved")};
  }

  void complete(Params& params) const override {
    params.emplace("rotary_dim", params.integer("head_dim"));
  }

  std::vector<TensorSpec> tensors(const Params& params) const override {
    const Shape shape{params.integer("batch"), params.integer("heads"), params.integer("seq_len"),
                      params.integer("head_dim")};
    const DType dtype = dtype_param(params);
    return {input_tensor("x", dtype, shape),
            output_tensor("out", dtype, shape, {"batch", "head", "row", "column"})};
  }

  void check(const Problem& problem) const override {
    Op::check(problem);
    const Params& params = problem.params;
    const int64_t rotary_dim = params.integer("rotary_dim");
    if (rotary_dim % 2 != 0 || rotary_dim > params.integer("head_dim")) {
      throw Error("[rope] expected an even rotary_dim of at most head_dim but got {}", rotary_dim);
    }
    if (!(params.number("theta") > 0)) {
      throw Error("[rope] expected theta above 0 but got {}", params.number("theta"));
    }
  }

  double flops(const Problem& problem) const override {
    const Params& params = problem.params;
    return 3 * params.number("batch") * params.number("heads") * params.number("seq_len") *
           params.number("rotary_dim");
  }

  ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                             const RowsByOutput& rows) const override {
    const Tensor& x = inputs.at("x");
    const Rotation rotation(problem.params, Precision(problem, x.dtype()));
    const double start = problem.params.number("position");
    return reference_by_rows(rows, x.shape()[3], [&](int64_t row, std::span<Expected> out) {
      rotation.turn(read_row(x, row), start + static_cast<double>(row % x.shape()[2]), out);
    });
  }

  std::vector<Probe> probes(const Problem& problem, const Tensors& /*declared*/) const override {
    const bool interleaved = problem.params.flag("interleaved");
    const int64_t pairs = problem.params.integer("rotary_dim") / 2;
    // With half of each pair zero, the other half's result is the bare sine, however small.
    const ProbeRule half_pairs = [=](double draw, const Shape& index) {
      return (interleaved ? index[3] % 2 == 0 : index[3] < pairs) ? draw : 0;
    };
    return {{"half of each pair zero", {{"x", half_pairs}}},
            {"tiny values", {{"x", normal_rule(0, tiny_scale(problem))}}},
            {"large same-sign values", {{"x", same_sign_rule(64)}}}};
  }

  std::vector<Params> neighbours(const Params& params) const override {
    const int64_t head_dim = params.integer("head_dim");
    return {{{"batch", int64_t{2}}, {"seq_len", int64_t{1}}},
            {{"rotary_dim", head_dim / 4 * 2}},
            {{"head_dim", 2 * head_dim}, {"rotary_dim", params.integer("rotary_dim")}},
            {{"position", params.integer("position") + 17}}};
  }

  Params other_scalars(const Problem& problem) const override {
    // An earlier position, where there is one, stays inside any table that the kernel has built.
    const int64_t position = problem.params.integer("position");
    return {{"theta", problem.params.number("theta") * 4}, {"position", position / 2}};
  }

  const Gradients* gradients() const override {
    static const RopeGradients gradients;
    return &gradients;
  }
};

}  // namespace

const Op& rope_op() {
  static const Rope op;
  return op;
}

}  // namespace kg
