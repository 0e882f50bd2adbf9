#include "model/op.hpp"

#include <numeric>

#include "base/error.hpp"

namespace kg {

void require_shape(const Problem& problem, std::string_view tensor, const Shape& shape) {
  if (problem.tensor(tensor).holds_complex_parts)
    throw Error("[{}] {} is complex, which only a custom op takes", problem.op->name(), tensor);
  const Shape& actual = problem.tensor(tensor).layout.shape;
  if (actual != shape) {
    throw Error("[{}] expected {} to have shape {} but got {}", problem.op->name(), tensor,
                to_string(shape), to_string(actual));
  }
}

void require_floating(const Problem& problem, std::string_view tensor) {
  const DType dtype = problem.tensor(tensor).layout.dtype;
  if (!is_floating(dtype)) {
    throw Error("[{}] expected {} to have a floating dtype but got {}", problem.op->name(), tensor,
                name_of(dtype));
  }
}

void Op::check(const Problem& problem) const {
  for (const TensorSpec& own : tensors(problem.params)) {
    require_shape(problem, own.name, own.layout.shape);
    require_floating(problem, own.name);
  }
}

std::optional<int> Op::block_axis(const TensorSpec& tensor) const {
  return tensor.role == Role::output ? std::optional(-1) : std::nullopt;
}

Sampling Op::sampling(const Problem& /*problem*/, const TensorSpec& output) const {
  constexpr double element_cost = 100;  // an exponential or two, and the error model
  const Shape& shape = output.layout.shape;
  if (shape.empty()) return {{}, element_cost};
  if (shape.size() == 1) return {{0}, element_cost};
  std::vector<int> axes(shape.size() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  return {axes, element_cost * static_cast<double>(shape.back())};
}

}  // namespace kg
