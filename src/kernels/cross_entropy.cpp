#include "kernels/support/backward.hpp"
#include "kernels/support/errors.hpp"
#include "kernels/support/math.hpp"

namespace kg::kernels {
namespace {

struct Arguments {
  explicit Arguments(const Call& call)
      : x(call.tensor_sized_by("x", {"rows", "cols"})),
        targets(call.tensor("target", {x.size(0)}).values<double>()),
        ignored(call.number("ignore_index", -100)),
        smoothing(call.number("label_smoothing", 0)),
        reduction(call.text("reduction", "none")) {
    require(smoothing >= 0 && smoothing <= 1, "label_smoothing must be from 0 to 1");
    for (const double target : targets)
      require(target == ignored || (target >= 0 && target < x.size(1)), "a target is out of range");
  }

  std::span<const int64_t> out_shape() const {
    return x.shape().first(reduction == "none" ? 1 : 0);
  }

  double divisor() const {
    if (reduction != "mean") return 1;
    return static_cast<double>(std::ssize(targets) - std::ranges::count(targets, ignored));
  }

  View x;
  std::vector<double> targets;
  double ignored;
  double smoothing;
  std::string_view reduction;
};

template <class T>
T row_loss(const Arguments& given, int64_t i) {
  const std::vector<T> logits = given.x[i].values<T>();
  std::vector<T> row = logits;
  const T shift = exponentiate(row);
  const T log_total = std::log(sum(row));
  const auto gap = [&](int64_t j) { return log_total - (logits[j] - shift); };
  const T picked = gap(static_cast<int64_t>(given.targets[i]));
  if (given.smoothing == 0) return picked;
  const auto smoothing = static_cast<T>(given.smoothing);
  return (1 - smoothing) * picked +
         smoothing * sum_of(0, std::ssize(row), gap) / static_cast<T>(row.size());
}

void cross_entropy_simple(const Call& call) {
  const Arguments given(call);
  const View out = call.tensor("out", given.out_shape());
  const auto compute = [&]<class T>(T) {
    std::vector<T> losses(given.targets.size());
    for (int64_t i = 0; i < std::ssize(losses); ++i)
      losses[i] = given.targets[i] == given.ignored ? 0 : row_loss<T>(given, i);
    if (out.rank() == 0) losses = {sum(losses) / static_cast<T>(given.divisor())};
    out.store(losses.data());
  };
  with_compute_type(compute, given.x, out);
}

void cross_entropy_backward(Backward& pass) {
  const Arguments given(pass.call);
  const View upstream = pass.upstream(given.out_shape());
  const int64_t classes = given.x.size(1);
  const auto differentiate = [&]<class T>(T) {
    const std::vector<T> factors = upstream.values<T>();
    const auto divisor = static_cast<T>(given.divisor());
    const auto smoothing = static_cast<T>(given.smoothing);
    std::vector<T> gradient(given.x.count());
    for (int64_t i = 0; i < given.x.size(0); ++i) {
      if (given.targets[i] == given.ignored) continue;
      std::vector<T> row = given.x[i].values<T>();
      exponentiate(row);
      normalize(row.data(), classes, sum(row));
      row[static_cast<int64_t>(given.targets[i])] -= 1 - smoothing;
      const T factor = factors[upstream.rank() == 0 ? 0 : i] / divisor;
      for (int64_t j = 0; j < classes; ++j)
        gradient[i * classes + j] = factor * (row[j] - smoothing / static_cast<T>(classes));
    }
    pass.keep("x", std::move(gradient));
  };
  with_compute_type(differentiate, given.x, upstream);
}

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(cross_entropy_simple, cross_entropy_backward)
