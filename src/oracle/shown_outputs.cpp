#include "oracle/shown_outputs.hpp"

#include "exec/helpers.hpp"
#include "json/node.hpp"
#include "model/logical.hpp"
#include "oracle/inputs.hpp"
#include "oracle/reference_kernel.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

const KernelSpec& spec_of_shower(const Case& one) {
  return one.reference ? *one.reference : one.original.value();
}

// A reference may be written for f64, whatever it is given.
DType widest_float(const Problem& problem) {
  std::optional<DType> widest;
  for (const TensorSpec& spec : logical_problem(problem).tensors) {
    const DType dtype = spec.layout.dtype;
    if (is_floating(dtype) && (!widest || bits_of(dtype) > bits_of(*widest))) widest = dtype;
  }
  return widest.value_or(problem.dtype());
}

std::vector<TensorSpec> show_outputs(const CaseContext& context) {
  Problem problem = context.definition.problem;
  Tensors inputs = case_inputs(context, problem, nullptr);
  const DType widest = widest_float(problem);
  if (context.definition.reference) {
    inputs = logical_values(problem, inputs);
    problem = logical_problem(problem);
  }
  for (TensorSpec& spec : problem.tensors) {
    inputs[spec.name] = values_for_reference(spec, spec.layout.dtype, inputs.at(spec.name));
    spec = spec_for_reference(spec, spec.layout.dtype, spec.layout.shape);
  }
  Params params = problem.params.with(spec_of_shower(context.definition).params);
  params["kernelgate.show"] = true;
  const HelperResult result =
      call_helper(context.kernels, output_shower(context), problem.tensors, params, inputs);

  const JsonTree shown(JsonText(result.usage.record.notes.at("kernelgate.outputs"), "outputs"));
  std::vector<TensorSpec> outputs;
  for (const auto& [name, entry] : shown.root().members()) {
    if (problem.find(name) != nullptr) throw Error("{} would name an input and an output", name);
    Shape shape;
    for (const Node size : entry.find("shape").items()) shape.push_back(size.integer());
    DType dtype = parse_dtype(entry.find("dtype").text()).value();
    if (dtype == DType::f64) dtype = widest;
    if (dtype == DType::c128 && widest != DType::f64) dtype = DType::c64;
    outputs.push_back(dense_spec(name, Role::output, dtype, shape));
  }
  return outputs;
}

}  // namespace

const Kernel& output_shower(const CaseContext& context) {
  const Kernel& kernel = context.helper("reference", spec_of_shower(context.definition));
  if (!kernel.framework.empty()) return kernel;
  throw Error(R"(expected a tensor whose role is "output" or "inout", since only a Python )"
              "reference can show the outputs");
}

Case with_shown_outputs(const CaseContext& context) {
  return with_outputs(context.definition,
                      [kernels = &context.kernels, device = context.device](const Case& one) {
                        try {
                          return show_outputs({*kernels, one, device});
                        } catch (const HelperFailed& failure) {
                          throw Error("{}", failure.what());
                        }
                      });
}

}  // namespace kg
