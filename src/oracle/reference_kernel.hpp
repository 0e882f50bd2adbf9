// Calls the kernel that gives a custom op's truth: in fp64, with simulated roundings, or as it is.
#pragma once

#include "exec/helpers.hpp"
#include "exec/saved_case.hpp"
#include "oracle/dependence.hpp"
#include "oracle/inner_roundings.hpp"

namespace kg {

// What calling it has shown of the op.
struct Hints {
  bool is_elementwise = false;
  bool shows_all_roundings = false;  // a black box whose budgets hold its inner roundings
  int64_t operations = 0;            // in one traced call
  std::vector<double> thresholds;    // that it compares floats with
  std::map<std::string, std::vector<double>, std::less<>> sentinels;  // by integer input
};

// The values for one call. Floating ones are f64.
struct Point {
  Step step;
  Cut cut;
  Tensors inputs;
  Params params;          // laid over the case's
  bool is_probe = false;  // they may be outside the op's domain
};

// The roundings of one traced call. The same seed gives the same ones at any gain.
struct Simulated {
  int64_t seed = 0;
  double gain = 0;
  bool is_staged = false;
  bool breaks_ties = false;
};

class ReferenceKernel {
 public:
  // Keeps the record's `kind` and `fallback` up to date. Its `source` names the case's kernel.
  ReferenceKernel(const CaseContext& context, OracleRecord& record, bool has_original);
  ReferenceKernel(const ReferenceKernel&) = delete;

  // The logical one, as are the values that it takes and gives.
  const Problem& problem() const { return problem_; }
  bool is_traced() const { return record_.kind == "traced"; }
  const Hints& hints();

  Point point_at(const Step& step, const Tensors& given, const Cut& cut) const;
  // Each output, and NAME_scale for some. Throws HelperFailed.
  Tensors truth(const Point& point);
  // These give nothing if it fails, as one does that checks some property of its inputs.
  Tensors attempt(const Point& point, const std::optional<Simulated>& simulated = {});
  // In working precision, with results in the declared dtypes. Only Python takes narrow floats.
  Tensors plain(const Point& point);
  // The original's results, which are the nearest thing to that for a C reference.
  Tensors original_at(const Point& point);

  // Each floating output of a black box under the three roundings. Nothing if they say nothing.
  std::map<std::string, DirectedValues> directed(const Point& point);
  // About how many inputs feed one element of an output, on the first values that it was given.
  double terms_in(const TensorSpec& output) { return dependence_.value().terms_in(output); }
  bool has_jumps(const std::string& output) { return dependence_.value().has_jumps(output); }

 private:
  const Case& definition() const { return context_.definition; }
  HelperResult call(const Point& point, const Params& request,
                    const std::function<DType(DType)>& type_for, CallSetting setting = {});
  HelperResult call_wide(const Point& point, const std::optional<Simulated>& simulated = {},
                         uint8_t poison = nan_poison);
  HelperResult lifted_or_as_it_is(const Point& point);
  std::map<std::string, DirectedValues> run_directed(Point point);

  CaseContext context_;
  Problem problem_;
  const KernelSpec& spec_;
  const Kernel& kernel_;
  OracleRecord& record_;
  bool has_original_;  // that can be had, and has not failed here
  Hints hints_;
  bool knows_if_elementwise_ = false;
  std::optional<bool> takes_other_roundings_;
  std::string precisions_;  // the dtypes that it asks torch.finfo about in working precision
  std::optional<Point> first_;
  std::optional<Dependence> dependence_;
  double first_seconds_ = 0;
};

// A logical tensor as a reference is given it: dense, of this real dtype or its complex one.
TensorSpec spec_for_reference(const TensorSpec& logical, DType dtype, Shape shape);
Tensor values_for_reference(const TensorSpec& logical, DType dtype, const Tensor& values);

Shape shape_when_cut(const TensorSpec& spec, const Cut& cut);
// The NAME_scale among a reference's results; null if there is none, or it is the case's own
// tensor.
const Tensor* scales_of(const Problem& problem, const Tensors& results, const std::string& output);

}  // namespace kg
