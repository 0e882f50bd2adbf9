#include "kernels/support/call.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <string>

#include "kernels/support/decoded.hpp"

namespace kg::kernels {
namespace {

std::string describe(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

void require_shape(const char* name, const View& view, std::span<const int64_t> shape) {
  if (std::ranges::equal(view.shape(), shape)) return;
  throw Refusal(std::string(name) + ": expected the shape " + describe(shape) + " but got " +
                describe(view.shape()));
}

}  // namespace

View Call::tensor(const char* name) const {
  const kg_tensor* found = call_->tensor(call_, name);
  if (found == nullptr) throw Refusal(std::string(name) + ": the case has no such tensor");
  if (!needs_decoding(call_, name)) return View(*found);
  const std::span shape(found->shape, found->ndim);
  const kg_tensor* out = call_->tensor(call_, "out");
  if (out != nullptr && out->dtype.bits == 64)
    return View::of_copy(doubles_.emplace_back(decoded<double>(call_, name)), shape);
  return View::of_copy(floats_.emplace_back(decoded<float>(call_, name)), shape);
}

View Call::tensor(const char* name, std::span<const int64_t> shape) const {
  const View view = tensor(name);
  require_shape(name, view, shape);
  return view;
}

View Call::tensor_sized_by(const char* name, std::initializer_list<const char*> params) const {
  const View view = tensor(name);
  if (view.rank() != std::ssize(params)) {
    throw Refusal(std::string(name) + ": expected " + std::to_string(params.size()) +
                  " axes but got the shape " + describe(view.shape()));
  }
  std::array<int64_t, View::max_rank> shape{};
  for (int axis = 0; axis < view.rank(); ++axis) {
    shape[axis] = integer(std::data(params)[axis], view.size(axis));
  }
  require_shape(name, view, std::span(shape).first(params.size()));
  return view;
}

int64_t Call::integer(const char* name, int64_t fallback) const {
  // Far beyond any tensor's size, yet with room to add such numbers up.
  constexpr double limit = 0x1p60;
  return static_cast<int64_t>(
      std::clamp(number(name, static_cast<double>(fallback)), -limit, limit));
}

void Call::note_number(const char* key, double value) const {
  std::array<char, 32> json{};
  std::to_chars(json.data(), json.data() + json.size() - 1, value);
  note(key, std::isfinite(value) ? json.data() : "null");
}

int run(const kg_call* call, void (*kernel)(const Call&)) noexcept {
  try {
    kernel(Call(call));
    return KG_OK;
  } catch (const Unsupported&) {
    return KG_UNSUPPORTED;
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;  // as malloc leaves it, which tells the harness the kind of failure
    return call->fail(call, "out of memory");
  } catch (const std::exception& error) {
    return call->fail(call, error.what());
  }
}

}  // namespace kg::kernels
