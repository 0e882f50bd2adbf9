// The worker that stands in for a kernel that ran elsewhere. "FILE.safetensors:SIDE" gives, for
// each output NAME, the tensor stored as SIDE.NAME. It is a program of its own because the
// libraries that it needs would slow the start of every other worker tenfold.
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/tensor_file.hpp"
#include "worker/host.h"

namespace kg {
namespace {

Tensors stored;            // by the output's name
std::string stored_error;  // why the side gave none

void load_side(const Path& file, const std::string& side) {
  stored.clear();
  std::set<std::string> sides;
  Safetensors content = load_safetensors(file);
  stored_error = content.metadata[side + ".error"];
  for (auto& [key, tensor] : content.tensors) {
    if (key.starts_with(side + ".")) stored[key.substr(side.size() + 1)] = tensor;
    if (const size_t dot = key.find('.'); dot != std::string::npos)
      sides.insert(key.substr(0, dot));
  }
  if (!stored.empty() || !stored_error.empty()) return;
  throw Error(R"(no symbol "{0}" in {1}: no tensor is named {0}.OUTPUT; it has: {2})", side,
              file.string(), sides.empty() ? "no side" : fmt::to_string(fmt::join(sides, ", ")));
}

const char* load_outputs(const char* target, const char* symbol) {
  static std::string problem;
  try {
    load_side(target, symbol);
    return nullptr;
  } catch (const Error& error) {
    problem = error.what();
    return problem.c_str();
  }
}

Tensor view_of(const kg_tensor& tensor) {
  const auto* type = std::ranges::find_if(all_dtypes, [&](const DTypeInfo& one) {
    return one.dlpack_code == tensor.dtype.code && one.bits == tensor.dtype.bits;
  });
  return {{type->dtype,
           {tensor.shape, tensor.shape + tensor.ndim},
           {tensor.strides, tensor.strides + tensor.ndim}},
          static_cast<std::byte*>(tensor.data)};
}

int give_output(const kg_call* call, const std::string& name) {
  const auto refuse = [&](int status, const std::string& why) {
    call->fail(call, why.c_str());
    return status;
  };
  const kg_tensor& wanted = *call->tensor(call, name.c_str());
  const auto found = stored.find(name);
  if (found == stored.end()) return refuse(KG_HOST_WRONG_RESULT, "the file has no output " + name);
  const Tensor output = view_of(wanted);
  const Tensor& kept = found->second;
  if (kept.dtype() != output.dtype() || kept.shape() != output.shape()) {
    return refuse(
        KG_HOST_WRONG_RESULT,
        fmt::format("{}: expected {} {} but the file has {} {}", name, name_of(output.dtype()),
                    to_string(output.shape()), name_of(kept.dtype()), to_string(kept.shape())));
  }
  copy(kept, output);
  return KG_OK;
}

int give_outputs(const kg_call* call) {
  if (!stored_error.empty()) return call->fail(call, stored_error.c_str());
  for (const std::string& line : split(kg_describe(call), '\n')) {
    for (const std::string_view lead : {"tensor output ", "tensor inout "}) {
      if (!line.starts_with(lead)) continue;
      if (const int status = give_output(call, line.substr(lead.size()))) return status;
    }
  }
  return KG_OK;
}

}  // namespace
}  // namespace kg

int main() {
  const kg_host host{.load = kg::load_outputs,
                     .prepare = [](const kg_call*, void**) { return 0; },
                     .call = kg::give_outputs,
                     .release = [](void*) {},
                     .affinity = []() -> int { return KG_HOST_ONLY; }};
  return kg_serve(&host);
}
