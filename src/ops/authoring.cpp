#include "ops/authoring.hpp"

#include "base/parallel.hpp"

namespace kg {

using Kind = ParamSpec::Kind;

ParamSpec size_param(std::string name, std::optional<int64_t> fallback) {
  return {std::move(name), Kind::size, fallback};
}

ParamSpec integer_param(std::string name, int64_t fallback) {
  return {std::move(name), Kind::integer, fallback};
}

ParamSpec number_param(std::string name, std::optional<double> fallback) {
  return {std::move(name), Kind::number, fallback};
}

ParamSpec flag_param(std::string name) { return {std::move(name), Kind::flag, false}; }

ParamSpec choice_param(std::string name, std::vector<std::string> choices) {
  Value first = choices.front();
  return {std::move(name), Kind::choice, std::move(first), "", std::move(choices)};
}

ParamSpec derived_param(std::string name, Kind kind, std::string derived) {
  return {std::move(name), kind, std::nullopt, std::move(derived)};
}

TensorSpec input_tensor(std::string name, DType dtype, const Shape& shape,
                        std::vector<std::string> axes) {
  TensorSpec spec;
  spec.name = std::move(name);
  spec.layout = Layout::dense(dtype, shape);
  spec.fill = Fill::default_for(dtype);
  spec.axes = std::move(axes);
  return spec;
}

TensorSpec output_tensor(std::string name, DType dtype, const Shape& shape,
                         std::vector<std::string> axes) {
  TensorSpec spec = input_tensor(std::move(name), dtype, shape, std::move(axes));
  spec.role = Role::output;
  return spec;
}

std::vector<double> read_row(const Tensor& tensor, int64_t row) {
  std::vector<double> values(tensor.shape().back());
  tensor.read(row * std::ssize(values), values);
  return values;
}

ExpectedByOutput reference_by_rows(
    const RowsByOutput& rows, int64_t width,
    const std::function<void(int64_t, std::span<Expected>)>& compute) {
  ExpectedByOutput result;
  result["out"] = expect_rows(rows.at("out"), width, compute);
  return result;
}

std::vector<Expected> expect_rows(
    const std::vector<int64_t>& wanted, int64_t width,
    const std::function<void(int64_t, std::span<Expected>)>& compute) {
  std::vector<Expected> out(wanted.size() * width);
  const int64_t rows_a_task = 1 + 8192 / (width + 16);
  parallel_for(std::ssize(wanted), rows_a_task, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      compute(wanted[i], std::span(out).subspan(i * width, width));
  });
  return out;
}

}  // namespace kg
