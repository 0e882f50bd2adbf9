// Lists every param and tensor that an op can have, for `kernelgate ops` and for messages.
#pragma once

#include <string>
#include <vector>

#include "model/op.hpp"

namespace kg {

// A tensor that an op has for at least some of its params.
struct PossibleTensor {
  std::string name;
  Role role = Role::input;
  std::vector<std::string> shape;  // each size as a param's name, where it is one
  std::optional<DType> dtype;      // set when no param changes it
  std::string condition;           // the param that asks for it; empty when it is always there
};

// What an op takes, found by asking it, so that an op declares nothing twice.
struct OpCatalog {
  std::vector<ParamSpec> params;  // "dtype" among them
  std::vector<PossibleTensor> tensors;

  const ParamSpec* param(std::string_view name) const;  // null when unknown
  bool is_path(std::string_view param_name) const;
  const PossibleTensor* tensor(std::string_view name) const;
};

const OpCatalog& catalog_of(const Op& op);

// The op of that name, in any letter case; throws Error suggesting the nearest.
const Op& op_named(std::string_view name);

// The `name` of each element.
template <typename Range>
std::vector<std::string> names_of(const Range& named) {
  std::vector<std::string> names;
  names.reserve(std::size(named));
  for (const auto& one : named) names.emplace_back(one.name);
  return names;
}

}  // namespace kg
