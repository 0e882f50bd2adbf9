// Lets a builtin add a backward pass to its forward one, under the same exported name.
#pragma once

#include <functional>
#include <string>

#include "kernels/support/call.hpp"

namespace kg::kernels {

// A backward pass at work. Any output may be stored in an input, so it runs before the forward
// pass, and the gradients that it keeps here are stored after that.
class Backward {
 public:
  explicit Backward(const Call& call) : call(call) {}

  View upstream(std::span<const int64_t> shape) const { return call.tensor("grad_out", shape); }
  bool wants(const std::string& input) const { return call.has(("grad_" + input).c_str()); }

  // Row-major values in the input's shape; dropped if the case does not want them.
  template <class T>
  void keep(const std::string& input, std::vector<T> values) {
    if (!wants(input)) return;
    const View shaped = call.tensor(input.c_str());
    const View gradient = call.tensor(("grad_" + input).c_str(), shaped.shape());
    stores_.push_back([gradient, values = std::move(values)] { gradient.store(values.data()); });
  }

  void store() const {
    for (const auto& one : stores_) one();
  }

  // Runs both passes where the case has an upstream gradient, and else the forward pass alone.
  template <void (*forward)(const Call&), void (*backward)(Backward&)>
  static void run(const Call& call) {
    Backward pass(call);
    if (call.has("grad_out")) backward(pass);
    forward(call);
    pass.store();
  }

  const Call& call;

 private:
  std::vector<std::function<void()>> stores_;
};

}  // namespace kg::kernels

// As KG_BUILTIN, with the function `kg::kernels::backward(Backward&)` as its backward pass.
#define KG_BUILTIN_WITH_BACKWARD(name, backward)                                                   \
  KG_EXPORT int name(const kg_call* call) {                                                        \
    return kg::kernels::run(call,                                                                  \
                            kg::kernels::Backward::run<kg::kernels::name, kg::kernels::backward>); \
  }
