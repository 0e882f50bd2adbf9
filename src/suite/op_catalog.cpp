#include "suite/op_catalog.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "json/node.hpp"
#include "ops/registry.hpp"

namespace kg {
namespace {

using Kind = ParamSpec::Kind;

// Sizes all differ, so that each size of a tensor tells which param it came from.
Params sample_params(const std::vector<ParamSpec>& specs) {
  Params params;
  int64_t size = 16;
  for (const ParamSpec& spec : specs) {
    if (spec.kind == Kind::size) {
      params[spec.name] = size += 2;
    } else if (spec.fallback) {
      params[spec.name] = *spec.fallback;
    } else if (spec.required()) {
      params[spec.name] = spec.kind == Kind::number ? Value(1.0) : Value(int64_t{1});
    }
  }
  return params;
}

std::string size_name(int64_t size, const Params& params) {
  for (const auto& [name, value] : params) {
    if (value == Value(size) && size > 1) return name;
  }
  return "*";
}

void add_tensors(OpCatalog& catalog, const Op& op, Params params, const std::string& condition) {
  try {
    op.complete(params);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the sample need not be a valid case
  }
  for (const TensorSpec& spec : op.tensors(params)) {
    const auto known = std::ranges::find(catalog.tensors, spec.name, &PossibleTensor::name);
    if (known != catalog.tensors.end()) {
      if (known->dtype != spec.layout.dtype) known->dtype.reset();
      continue;
    }
    PossibleTensor tensor{.name = spec.name, .role = spec.role, .condition = condition};
    for (const int64_t size : spec.layout.shape) tensor.shape.push_back(size_name(size, params));
    if (name_of(spec.layout.dtype) != params.text("dtype")) tensor.dtype = spec.layout.dtype;
    catalog.tensors.push_back(std::move(tensor));
  }
}

OpCatalog survey(const Op& op) {
  OpCatalog catalog{op.params()};
  catalog.params.push_back({.name = "dtype",
                            .kind = Kind::choice,
                            .fallback = std::string("f32"),
                            .choices = names_of(all_dtypes)});
  const Params sample = sample_params(catalog.params).with({{"dtype", std::string("f16")}});
  add_tensors(catalog, op, sample, "");
  for (const ParamSpec& spec : op.params()) {
    if (spec.kind == Kind::flag)
      add_tensors(catalog, op, sample.with({{spec.name, true}}), spec.name);
    for (const std::string& choice : spec.choices) {
      add_tensors(catalog, op, sample.with({{spec.name, choice}}), spec.name);
    }
  }
  return catalog;
}

template <typename Named>
const Named* find_named(const std::vector<Named>& all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Named::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace

const ParamSpec* OpCatalog::param(std::string_view name) const { return find_named(params, name); }

bool OpCatalog::is_path(std::string_view param_name) const {
  const ParamSpec* spec = param(param_name);
  return spec != nullptr && spec->kind == Kind::path;
}

const PossibleTensor* OpCatalog::tensor(std::string_view name) const {
  return find_named(tensors, name);
}

const OpCatalog& catalog_of(const Op& op) {
  static const auto catalogs = [] {
    std::map<const Op*, OpCatalog> all;
    for (const Op* one : all_ops()) all[one] = survey(*one);
    return all;
  }();
  return catalogs.at(&op);
}

const Op& op_named(std::string_view name) {
  if (const Op* op = find_op(lowercase(trim(name)))) return *op;
  std::vector<std::string> known;
  for (const Op* op : all_ops()) known.emplace_back(op->name());
  throw Error(unknown_name("op", name, known));
}

}  // namespace kg
