// Wraps the C interface for the CPU builtins, so that each is a plain C++ function that may throw.
#pragma once

#include <kernelgate/kernel.h>

#include <initializer_list>
#include <list>
#include <string_view>

#include "kernels/support/errors.hpp"
#include "kernels/support/view.hpp"

namespace kg::kernels {

// A kernel's arguments. Whatever is missing or misshapen throws Refusal.
class Call {
 public:
  explicit Call(const kg_call* call) : call_(call) {}

  bool has(const char* tensor) const { return call_->tensor(call_, tensor) != nullptr; }
  View tensor(const char* name) const;
  View tensor(const char* name, std::span<const int64_t> shape) const;
  View tensor(const char* name, std::initializer_list<int64_t> shape) const {
    return tensor(name, std::span(shape));
  }
  // A tensor with one axis for each of these params, as long as the param says if it is given.
  View tensor_sized_by(const char* name, std::initializer_list<const char*> params) const;

  double number(const char* name, double fallback) const {
    return call_->number(call_, name, fallback);
  }
  void* state() const { return call_->state; }
  void note_number(const char* key, double value) const;
  int64_t integer(const char* name, int64_t fallback) const;
  bool flag(const char* name) const { return number(name, 0) != 0; }
  std::string_view text(const char* name, const char* fallback) const {
    return call_->text(call_, name, fallback);
  }
  int threads() const { return call_->threads; }
  void note(const char* key, const char* json) const { call_->note(call_, key, json); }

 private:
  const kg_call* call_;
  // Of the tensors that have been decoded.
  mutable std::list<std::vector<float>> floats_;
  mutable std::list<std::vector<double>> doubles_;
};

// Runs a kernel and turns what it throws into the status that the C interface wants.
int run(const kg_call* call, void (*kernel)(const Call&)) noexcept;

}  // namespace kg::kernels

// Exports the function `kg::kernels::name(const Call&)` as `builtin:name`.
#define KG_BUILTIN(name) \
  KG_EXPORT int name(const kg_call* call) { return kg::kernels::run(call, kg::kernels::name); }
