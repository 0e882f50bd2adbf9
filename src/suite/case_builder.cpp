#include "suite/case_builder.hpp"

#include "model/logical.hpp"
#include "model/op.hpp"
#include "suite/op_catalog.hpp"
#include "suite/quantized_tensors.hpp"
#include "suite/tensor_builder.hpp"

namespace kg {
namespace {

// An op knows nothing of files, so its errors are given the case's place here.
template <typename Step>
void with_place(Node place, Step step) {
  try {
    step();
  } catch (const NodeError&) {
    throw;
  } catch (const Error& error) {
    throw InvalidCase(place, error.what());
  }
}

// f64 is asked for only where it can be had: every float result is f64, and so is some operand.
Accumulate default_accumulate(const Problem& problem) {
  bool reads_floats = false;
  bool reads_f64 = false;
  bool writes_f64 = false;
  for (const TensorSpec& tensor : problem.tensors) {
    const DType dtype = tensor.layout.dtype;
    if (!is_floating(dtype)) continue;
    if (tensor.is_written() && dtype != DType::f64) return Accumulate::f32;
    writes_f64 |= tensor.is_written();
    reads_floats |= tensor.is_read();
    reads_f64 |= tensor.is_read() && dtype == DType::f64;
  }
  return writes_f64 && (reads_f64 || !reads_floats) ? Accumulate::f64 : Accumulate::f32;
}

// Makes them absolute. Where no file may be opened, it takes them out and returns them instead:
// to_case_file has written down all that the files would say of the params.
Params settle_paths(const CaseSource& source, Params& params) {
  Params hidden;
  for (auto& [name, value] : params) {
    if (!catalog_of(*source.op).is_path(name)) continue;
    if (!source.file->is_for_running) hidden[name] = value;
    value = resolve_path(source.file->folder, to_string(value)).string();
  }
  for (const auto& path : hidden) params.erase(path.first);
  return hidden;
}

void check_size_names(const Case& one) {
  std::vector<std::string> names;
  for (const auto& [name, value] : one.problem.params) {
    if (std::holds_alternative<int64_t>(value)) names.push_back(name);
  }
  for (const auto& rule : one.sizes) {
    if (std::ranges::count(names, rule.first) == 0)
      one.source->size_places.at(rule.first).fail(unknown_name("size", rule.first, names));
  }
}

}  // namespace

std::string case_id(const std::string& name, const Params& matrix_point) {
  std::string id = name;
  char separator = '[';
  for (const auto& [key, value] : matrix_point) {
    id.append(1, std::exchange(separator, ',')).append(key).append("=").append(to_string(value));
  }
  return matrix_point.empty() ? id : id + "]";
}

GivenParams given_point(const Case& one) {
  GivenParams point;
  for (const auto& axis : one.source->matrix) point[axis.first] = {one.matrix_point.at(axis.first)};
  return point;
}

void build_problem(Case& one, TypedParams typed) {
  const CaseSource& source = *one.source;
  Problem& problem = one.problem;
  problem = {.op = source.op,
             .params = std::move(typed.values),
             .promote_every = source.promote_every,
             .storage_intermediates = source.storage_intermediates,
             .ignores_nan = source.ignores_nan};
  one.unbuildable.clear();
  Params hidden = settle_paths(source, problem.params);
  try {
    if (typed.invalid && !(one.expect_error && typed.buildable)) throw InvalidCase(*typed.invalid);
    with_place(source.place, [&] {
      source.op->complete(problem.params);
      problem.tensors = build_tensors(source, problem.params);
      one.lacks_outputs = leaves_outputs_out(source);
      if (!one.lacks_outputs || !source.show_outputs) return;
      problem.tensors = build_tensors(source, problem.params, source.show_outputs(one));
      one.lacks_outputs = false;
    });
  } catch (const InvalidCase& error) {
    if (!one.expect_error) throw;
    one.unbuildable = error.what();
  }
  if (!one.expect_error) check_size_names(one);
  problem.params.merge(block_params(problem.tensors));
  Problem logical = logical_problem(problem);
  logical.accumulate = problem.accumulate = source.accumulate.value_or(default_accumulate(logical));
  if (!one.expect_error && !one.lacks_outputs)
    with_place(source.place, [&] { source.op->check(logical); });
  problem.params.merge(hidden);
}

}  // namespace kg
