#include "run/sequence/board.hpp"

#include "base/memory.hpp"
#include "ops/decoder.hpp"
#include "ops/decoder/checkpoint.hpp"
#include "oracle/inputs.hpp"
#include "run/assistants.hpp"
#include "tensor/slice.hpp"

namespace kg {
namespace {

Tensor values_of(const TensorSpec& spec, uint64_t seed) {
  return declared_inputs({.tensors = {spec}}, seed).at(spec.name);
}

}  // namespace

Board::Board(const Problem& problem, const std::string& device) {
  ArenaPlan plan(0, margin_for(device));
  for (const TensorSpec& spec : problem.tensors) {
    if (!is_overwritten(spec, problem.tensors))
      buffers_.push_back(plan.place(spec.name, spec.layout, spec.offset));
  }
  bytes_ = std::max(plan.bytes(), page_size());
  arena_.reserve(bytes_);
  for (BufferRef& buffer : buffers_) {
    buffer.read_only = true;
    // NaN between the elements, so that a stray read spoils the result.
    const GuardedTensor memory(arena_, buffer, problem.tensor(buffer.name).layout, 0xFF);
    memory.write_canaries();
    places_[buffer.name].view = memory.view();
  }
}

void Board::load(const Tensors& inputs) {
  for (auto& [name, place] : places_) {
    const Tensor& wanted = inputs.at(name);
    if (wanted.data == place.view.data || wanted.data == place.loaded.data) continue;
    copy(wanted, place.view);
    place.loaded = wanted;
  }
}

Tensors load_inputs(const CaseContext& context, Problem& problem, Board& board) {
  const Case& one = context.definition;
  if (one.generate) {
    Tensors inputs = declared_inputs(problem, one.seed);
    generate_inputs(context.kernels, one, context.device, problem, inputs);
    return inputs;
  }
  std::optional<Checkpoint> checkpoint;
  if (is_decoder(*problem.op) && problem.params.contains("checkpoint"))
    checkpoint.emplace(problem.params.text("checkpoint"));
  Tensors inputs;
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_read()) continue;
    if (!spec.constant) {
      inputs[spec.name] = values_of(spec, one.seed);
    } else if (checkpoint && Checkpoint::provides(spec)) {
      checkpoint->load(spec, inputs[spec.name] = board.view(spec.name));
    } else {
      copy(values_of(spec, one.seed), inputs[spec.name] = board.view(spec.name));
    }
  }
  return inputs;
}

Tensor prompt_of(const Problem& problem, uint64_t seed) {
  const Tensor tokens = values_of(problem.tensor("tokens"), seed);
  return slice(tokens, 0, 0, problem.params.integer("prompt_len")).converted(DType::i64);
}

}  // namespace kg
