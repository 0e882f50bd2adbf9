#include "oracle/reference_calls.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "judge/rows.hpp"
#include "ops/custom.hpp"
#include "ops/gradients.hpp"

namespace kg {
namespace {

Cut cut_for(const Problem& problem, const RowsByOutput& wanted) {
  if (!has_sample_axes(problem)) return std::nullopt;
  std::set<int64_t> indices;
  for (const auto& [name, rows] : wanted) indices.insert(rows.begin(), rows.end());
  return std::vector(indices.begin(), indices.end());
}

const Tensor* scales_of(const Problem& problem, const Tensors& results, const std::string& name) {
  const auto found = results.find(name + "_scale");
  return found == results.end() || problem.find(found->first) != nullptr ? nullptr : &found->second;
}

}  // namespace

Shape shape_when_cut(const TensorSpec& spec, const Cut& cut) {
  Shape shape = spec.layout.shape;
  if (cut && spec.sample_axis) shape[*spec.sample_axis] = std::ssize(*cut);
  return shape;
}

Reference reference_from(const Problem& problem, ReferenceValues values) {
  return [&problem, compute = std::move(values),
          results = Tensors()](const RowsByOutput& wanted) mutable {
    const Cut cut = cut_for(problem, wanted);
    if (cut || results.empty()) results = compute(cut);
    ExpectedByOutput truth;
    for (auto [name, rows] : wanted) {
      if (cut) {
        for (int64_t& row : rows) row = std::ranges::lower_bound(*cut, row) - cut->begin();
      }
      const TensorSpec& spec = problem.tensor(name);
      const Tensor& result = results.at(name);
      const RowView view(result.shape(), sampling_of(problem, spec));
      truth[name] =
          expectations_from(problem, spec, view, rows, result, scales_of(problem, results, name));
    }
    return truth;
  };
}

ReferenceValues replayed(const Problem& problem, std::vector<ReferenceCall> calls) {
  return [&problem, calls = std::move(calls)](const Cut& cut) {
    const auto call = std::ranges::find(calls, cut, &ReferenceCall::cut);
    if (call == calls.end()) throw Error("it lacks rows of the reference that the verdict needs");
    for (const TensorSpec& spec : problem.tensors) {
      if (!spec.is_written()) continue;
      const Shape shape = shape_when_cut(spec, cut);
      const auto result = call->results.find(spec.name);
      const Tensor* scales = scales_of(problem, call->results, spec.name);
      if (result == call->results.end() || result->second.shape() != shape ||
          (scales != nullptr && scales->shape() != shape))
        throw Error("it lacks a reference for {} of shape {}", spec.name, to_string(shape));
    }
    return call->results;
  };
}

}  // namespace kg
