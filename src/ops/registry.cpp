#include <algorithm>
#include <array>

#include "model/op.hpp"
#include "ops/registry.hpp"

namespace kg {

// One line an op: the file ops/NAME.cpp defines NAME_op().
#define KERNELGATE_OPS(OP) \
  OP(attention)            \
  OP(matmul)               \
  OP(softmax)              \
  OP(logsumexp)            \
  OP(cross_entropy)        \
  OP(rmsnorm)              \
  OP(layernorm)            \
  OP(rope)                 \
  OP(swiglu)               \
  OP(pairwise_lse)         \
  OP(sinkhorn)             \
  OP(decoder)              \
  OP(lowrank_attention)    \
  OP(custom)

#define KERNELGATE_DECLARE_OP(name) const Op& name##_op();
KERNELGATE_OPS(KERNELGATE_DECLARE_OP)

std::span<const Op* const> all_ops() {
#define KERNELGATE_LIST_OP(name) &name##_op(),
  static const std::array ops{KERNELGATE_OPS(KERNELGATE_LIST_OP)};
  return ops;
}

const Op* find_op(std::string_view name) {
  const auto ops = all_ops();
  const auto found = std::ranges::find(ops, name, &Op::name);
  return found == ops.end() ? nullptr : *found;
}

}  // namespace kg
