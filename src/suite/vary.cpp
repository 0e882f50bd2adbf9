#include <algorithm>

#include "model/logical.hpp"
#include "ops/registry.hpp"
#include "suite/case_builder.hpp"
#include "suite/op_catalog.hpp"
#include "suite/overrides.hpp"
#include "suite/sequence.hpp"
#include "suite/tensor_builder.hpp"

namespace kg {
namespace {

void note_shapes_of_strides(CaseSource& source, const Problem& problem) {
  for (TensorSource& entry : source.tensors) {
    const TensorSpec* spec = problem.find(entry.name);
    if (spec != nullptr && !entry.strides_made_for && has_literal_strides(entry)) {
      entry.strides_made_for = spec->layout.shape;
    }
  }
}

void store_otherwise(CaseSource& source, std::string name, const Restride& restride) {
  if (restride.shape && is_custom(*source.op)) throw Error("only its case shapes {}", name);
  // An output that is stored in an input moves with it.
  if (const TensorSource* entry = source.tensor(name); entry != nullptr && entry->alias) {
    name = entry->alias.text();
  }
  const auto known = std::ranges::find(source.tensors, name, &TensorSource::name);
  TensorSource& entry =
      known != source.tensors.end() ? *known : source.tensors.emplace_back(TensorSource{name});
  entry.restride = restride;
  entry.strides_made_for.reset();
  entry.strides = entry.order = entry.offset = {};
  if (restride.shape) entry.shape = {};
}

// Only what the change reaches is worked out again, so whatever else a caller has set stays.
void update_kernel_params(Case& varied, const Params& changed) {
  const CaseSource& source = *varied.source;
  for_each_kernel(varied, [&](const char* key, KernelSpec& kernel) {
    const GivenParams& given = source.params_of_kernel(key);
    for (auto& [name, value] : kernel_params(*source.op, given, varied.problem.params)) {
      if (changed.contains(name) || value != given.at(name).value)
        kernel.params[name] = std::move(value);
    }
  });
}

bool changes_a_shape(const Case& one, const Params& params) {
  const auto shape_of = [](const TensorSpec& spec) { return spec.layout.shape; };
  try {
    return !std::ranges::equal(logical_problem(vary(one, params).problem).tensors,
                               logical_problem(one.problem).tensors, {}, shape_of, shape_of);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Case vary(const Case& original, const Params& params,
          const std::map<std::string, Restride>& restrides) {
  const auto source = std::make_shared<CaseSource>(*original.source);
  source->varied = true;
  for (const auto& [name, given] : given_point(original)) source->matrix[name] = {given};
  for (const auto& [name, value] : params) {
    if (override_param(*source, name, value)) continue;
    throw Error(unknown_name("param", name, names_of(catalog_of(*source->op).params)));
  }
  note_shapes_of_strides(*source, original.problem);
  for (const auto& [name, restride] : restrides) store_otherwise(*source, name, restride);

  GivenParams point;
  for (const auto& [name, values] : source->matrix) point[name] = values[0];
  TypedParams typed = type_params(*source, point);

  Case varied = original;
  varied.source = source;
  for (const auto& axis : point) varied.matrix_point[axis.first] = typed.values.at(axis.first);
  varied.id = case_id(varied.name, varied.matrix_point);
  build_problem(varied, std::move(typed));
  update_kernel_params(varied, params);
  check_sequence(varied);
  return varied;
}

Case with_outputs(const Case& one, ShowOutputs show) {
  const auto source = std::make_shared<CaseSource>(*one.source);
  source->show_outputs = std::move(show);
  Case whole = one;
  whole.source = source;
  build_problem(whole, type_params(*source, given_point(whole)));
  return whole;
}

std::vector<std::string> size_params(const Case& one) {
  // Larger sizes are tried below, which would be costly to show.
  if (one.source->show_outputs) return size_params(with_outputs(one, nullptr));
  const Problem& problem = one.problem;
  std::vector<std::string> names;
  for (const ParamSpec& spec : problem.op->params()) {
    if (spec.kind == ParamSpec::Kind::size) names.push_back(spec.name);
  }
  if (!is_custom(*problem.op)) return names;
  for (const auto& [name, value] : problem.params) {
    const auto* size = std::get_if<int64_t>(&value);
    if (size != nullptr && *size >= 0 && *size < INT32_MAX &&
        changes_a_shape(one, {{name, 2 * *size + 1}}))
      names.push_back(name);
  }
  return names;
}

}  // namespace kg
