#include "oracle/generic_probes.hpp"

#include <algorithm>
#include <cmath>

#include "oracle/domain.hpp"

namespace kg {

Change scaled(double factor) {
  return [=](std::vector<double>& values, const Shape&) {
    for (double& value : values) value *= factor;
  };
}

Change run_of_zeros() {
  return [](std::vector<double>& values, const Shape&) {
    std::fill_n(values.begin(), (values.size() + 1) / 2, 0);
  };
}

Change by_place(std::function<double(double, int64_t, int64_t, int64_t)> rule) {
  return [rule = std::move(rule)](std::vector<double>& values, const Shape& shape) {
    const int64_t width = shape.empty() ? 1 : shape.back();
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] = rule(values[i], i / width, i % width, width);
  };
}

bool is_variable(const TensorSpec& spec) {
  const Layout stored = spec.layout.without_broadcast();
  return spec.is_read() && !spec.constant &&
         spec.probes.value_or(!spec.file && !spec.generated && spec.fill.is_random()) &&
         stored.count() > 0 && stored.is_nested();
}

std::vector<GenericProbe> generic_probes(const Problem& problem, const Tensors& declared,
                                         const Hints& hints, uint64_t seed) {
  // A large case gets only the first few probes, so those for integers must not come last.
  constexpr int64_t floats_first = 4;
  std::vector<GenericProbe> probes = float_probes(problem, declared, hints, seed);
  const std::vector<GenericProbe> whole = integer_probes(problem, hints, seed);
  probes.insert(probes.begin() + std::min(std::ssize(probes), floats_first), whole.begin(),
                whole.end());
  return probes;
}

std::optional<Tensors> apply(const GenericProbe& probe, const Problem& problem,
                             const Tensors& declared) {
  std::optional<Tensors> changed;
  for (const auto& [name, change] : probe.changes) {
    const TensorSpec& spec = problem.tensor(name);
    const Layout stored = spec.layout.without_broadcast();
    Tensor given = declared.at(name);
    given.layout.shape = stored.shape;
    std::vector<double> values = given.values();
    Shape shape = stored.shape;
    // A row of complex numbers is one row.
    if (spec.holds_complex_parts && shape.size() > 1) {
      shape.pop_back();
      shape.back() *= 2;
    }
    change(values, shape);
    const Domain domain(spec);
    const double largest = info(stored.dtype).largest;
    for (double& value : values) {
      if (!probe.leaves_domain) value = domain.fitted(value);
      if (std::isfinite(value) && is_floating(stored.dtype))
        value = std::clamp(value, lowest(stored.dtype), largest);
    }
    const Tensor made = Tensor::from_values(given.dtype(), stored.shape, values);
    if (same_bits(made, given)) continue;
    if (!changed) changed = declared;
    (*changed)[name] = made.broadcast_to(spec.layout.shape);
  }
  return changed;
}

}  // namespace kg
