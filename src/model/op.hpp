// Defines the interface that each op implements: its params and tensors, its fp64 reference with
// error budgets, and its probes.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "base/files.hpp"
#include "model/expected.hpp"
#include "model/problem.hpp"
#include "tensor/tensor.hpp"

namespace kg {

struct ParamSpec {
  enum class Kind : uint8_t {
    size,     // a whole number, 0 or more, that shapes a tensor; --explore varies it
    integer,  // any other whole number, 0 or more
    number,
    flag,
    choice,  // one of `choices`; a bool reaches Op::complete as it is
    path,    // from the case file's folder, and absolute by the time that the op sees it
    text,
  };

  std::string name;
  Kind kind = Kind::size;
  std::optional<Value> fallback;
  std::string derived;  // how Op::complete defaults it, for `kernelgate ops`: "heads"
  std::vector<std::string> choices;

  bool required() const { return !fallback && derived.empty(); }
};

// How the reference of one output can be computed in part.
struct Sampling {
  std::vector<int> axes;  // these index its rows, in this order; with none it is one row
  double row_cost = 0;    // rough fp64 operations a row
};

// The rows wanted of each output, ascending.
using RowsByOutput = std::map<std::string, std::vector<int64_t>, std::less<>>;
// For each output, the elements of those rows one after another.
using ExpectedByOutput = std::map<std::string, std::vector<Expected>, std::less<>>;

// With new values and a new scalar, which every case gets, this makes 12 calls a side. Gradients
// and quantised tensors add probes of their own.
constexpr size_t max_op_probes = 10;

// Gives a probe's value for one element from a standard normal draw and the element's index.
using ProbeRule = std::function<double(double draw, const Shape& index)>;

struct ProbeEdit {
  std::string tensor;
  ProbeRule rule;
};

// Other values for the declared shape. Tensors that it does not edit keep the declared values.
struct Probe {
  std::string name;  // completes "with ...": "the last key dominant"
  std::vector<ProbeEdit> edits;
  bool edits_integers = false;  // they are data, and no indices
};

class Gradients;

// The mathematics of one operation, on logical tensors. Every op also takes the param "dtype".
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view name() const = 0;
  virtual std::string_view summary() const = 0;
  virtual std::vector<ParamSpec> params() const = 0;
  // Fills in derived defaults. Params arrive typed, with their fallbacks. Throws Error.
  virtual void complete(Params& /*params*/) const {}
  // Row-major tensors with their default fills; none for `custom`, whose case declares them.
  virtual std::vector<TensorSpec> tensors(const Params& params) const = 0;
  // Throws Error when the problem is invalid although its tensors can be built, which is what
  // `"expect": "error"` is for. By default every shape must be the op's own.
  virtual void check(const Problem& problem) const;
  // The same for values, such as a length beyond its tensor.
  virtual void check_values(const Problem& /*problem*/, const Tensors& /*inputs*/) const {}

  // The axis that a tensor's blocks usually run along, or nothing if it cannot be quantised. It may
  // count from the end. By default any output can be, but no input.
  virtual std::optional<int> block_axis(const TensorSpec& tensor) const;

  // Arithmetic operations in one call, or 0 when unknown.
  virtual double flops(const Problem& problem) const = 0;
  // By default a row is a run along the last axis, and every element costs alike.
  virtual Sampling sampling(const Problem& problem, const TensorSpec& output) const;
  // The fp64 truth and the error that a right kernel may make.
  virtual ExpectedByOutput reference(const Problem& problem, const Tensors& inputs,
                                     const RowsByOutput& rows) const = 0;
  // Values that expose what normal inputs hide; at most `max_op_probes`.
  virtual std::vector<Probe> probes(const Problem& problem, const Tensors& declared) const = 0;
  // For --explore: changes to these params that varying one size at a time would not reach.
  virtual std::vector<Params> neighbours(const Params& /*params*/) const { return {}; }
  // Other values for the scalar params, leaving every shape as it is; empty if it has none.
  virtual Params other_scalars(const Problem& /*problem*/) const { return {}; }
  // The files that its params name, and those among them that hold a trained model.
  virtual std::vector<Path> files(const Problem& /*problem*/) const { return {}; }
  virtual std::vector<Path> model_files(const Problem& /*problem*/) const { return {}; }

  // Its backward pass, if it has one; see gradients.hpp.
  virtual const Gradients* gradients() const { return nullptr; }
};

// These throw Error.
void require_shape(const Problem& problem, std::string_view tensor, const Shape& shape);
void require_floating(const Problem& problem, std::string_view tensor);

}  // namespace kg
