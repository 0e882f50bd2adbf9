#include "model/problem.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace kg {

std::string name_of(Role role) {
  return role == Role::input ? "input" : role == Role::output ? "output" : "inout";
}

bool is_overwritten(const TensorSpec& spec, std::span<const TensorSpec> tensors) {
  return spec.is_written() || spec.clobbered ||
         std::ranges::count(tensors, spec.name, &TensorSpec::alias) > 0;
}

const TensorSpec* Problem::find(std::string_view name) const {
  const auto found = std::ranges::find(tensors, name, &TensorSpec::name);
  return found == tensors.end() ? nullptr : &*found;
}

const TensorSpec& Problem::tensor(std::string_view name) const {
  if (const TensorSpec* spec = find(name)) return *spec;
  throw Error("the case has no tensor \"{}\"", name);
}

DType Problem::dtype() const { return dtype_param(params); }

DType dtype_param(const Params& params) {
  const std::string& name = params.text("dtype");
  if (const auto dtype = parse_dtype(name)) return *dtype;
  throw Error("unknown dtype \"{}\"", name);
}

}  // namespace kg
