// Describes the work that a case poses: the op, its params, and each tensor's layout, values and
// tolerance.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/params.hpp"
#include "tensor/fill.hpp"
#include "tensor/layout.hpp"
#include "tensor/quantization.hpp"
#include "tensor/tensor_file.hpp"

namespace kg {

class Op;

enum class Role : uint8_t { input, output, inout };

// A tolerance set by hand, which decides instead of the error budget.
struct Tolerance {
  bool exact = false;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<double> relative_l2;
  std::optional<double> ulp;  // last places of the output's dtype

  bool operator==(const Tolerance&) const = default;
};

// One tensor of a case, with every number worked out.
struct TensorSpec {
  std::string name;
  Role role = Role::input;
  Layout layout;
  int64_t offset = 0;  // elements past a 256-byte boundary
  Fill fill;
  bool has_declared_fill = false;  // and not its dtype's default
  std::optional<TensorFile> file;  // values come from here instead of the fill
  bool generated = false;          // written by the case's `generate` kernel
  bool constant = false;           // fixed after prepare
  bool clobbered = false;          // the kernel may destroy it
  std::optional<bool> probes;      // they vary it freely, or never; else its values' source decides
  bool differentiable = false;
  std::string gradient_of;             // an output for "grad_out", an input for "grad_NAME"
  std::string alias;                   // an output stored in this input, whose layout it has
  std::optional<Tolerance> tolerance;  // its own, else the case's, else exact for integers
  bool has_declared_tolerance = false;
  std::optional<int> sample_axis;
  std::vector<std::string> axes;  // singular nouns for messages, such as "head"; may be empty
  std::optional<Quantization> quantization;  // it then holds the codes
  std::string part_of;                       // the quantised tensor whose scales or zeros it holds
  // These two are set in a logical spec alone; see logical.hpp.
  std::optional<Quantization> dequantized_from;
  bool holds_complex_parts = false;

  bool has_own_values() const { return has_declared_fill || file; }
  bool is_read() const { return role != Role::output; }
  bool is_written() const { return role != Role::input; }
};

std::string name_of(Role role);
// Whether a kernel writes to this tensor's memory, also as `clobbered` or through an alias.
bool is_overwritten(const TensorSpec& spec, std::span<const TensorSpec> tensors);

// The narrowest type that a kernel may multiply and sum in.
enum class Accumulate : uint8_t { f64, f32, tf32, bf16, f16, i32, fp8_tensor_core };

// What is to be computed, and how precisely. It says nothing of who computes it.
struct Problem {
  const Op* op = nullptr;
  Params params;                    // with defaults filled in; "dtype" holds our own spelling
  std::vector<TensorSpec> tensors;  // in the op's order, or the order declared for `custom`
  Accumulate accumulate = Accumulate::f32;
  int64_t promote_every =
      0;  // terms after which an fp8 tensor core's sum moves to f32; 0 for never
  bool storage_intermediates = false;
  bool ignores_nan = false;  // a kernel need not carry a NaN in its inputs through

  const TensorSpec* find(std::string_view name) const;
  const TensorSpec& tensor(std::string_view name) const;  // throws Error when absent
  DType dtype() const;
};

DType dtype_param(const Params& params);

}  // namespace kg
