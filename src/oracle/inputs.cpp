#include "oracle/inputs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/random.hpp"
#include "exec/helpers.hpp"
#include "model/logical.hpp"
#include "ops/decoder.hpp"
#include "ops/decoder/checkpoint.hpp"
#include "ops/probe.hpp"
#include "ops/registry.hpp"
#include "suite/sequence.hpp"
#include "tensor/slice.hpp"

namespace kg {
namespace {

Tensor filled(const TensorSpec& spec, uint64_t seed) {
  const Shape drawn = spec.layout.without_broadcast().shape;
  const Tensor values =
      make_filled(spec.layout.dtype, drawn, spec.fill, derive_seed(seed, spec.name));
  return values.broadcast_to(spec.layout.shape);
}

// Of a tensor that is not quantised.
Tensor values_of(const TensorSpec& spec, uint64_t seed) {
  Tensors stored;
  if (spec.file) {
    const Tensor values = load(*spec.file).converted(spec.layout.dtype);
    stored[spec.name] = values.broadcast_to(spec.layout.shape);
  } else {
    store_values({}, spec, filled(logical_spec(spec), seed), stored);
  }
  return as_held_by(spec.layout, stored.at(spec.name));
}

// Puts one input among the others, with its parts if it is quantised. A part adds nothing itself.
void add_values(const Problem& problem, const TensorSpec& spec, uint64_t seed, Tensors& inputs) {
  if (!spec.quantization) {
    // An output's scales may be inputs.
    if (spec.part_of.empty() || !problem.tensor(spec.part_of).is_read())
      inputs[spec.name] = values_of(spec, seed);
    return;
  }
  for (const TensorSpec& part : problem.tensors) {
    if (part.part_of == spec.name && part.has_own_values())
      inputs[part.name] = values_of(part, seed);
  }
  const Tensor values = spec.file ? load(*spec.file) : filled(logical_spec(spec), seed);
  if (values.dtype() == spec.layout.dtype) {
    inputs[spec.name] = values;
  } else {
    store_values(problem, spec, values, inputs);
  }
}

void generate(const CaseContext& context, Problem& problem, Tensors& inputs) {
  const Case& one = context.definition;
  std::vector<TensorSpec> specs;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_read())
      specs.push_back(dense_spec(spec.name, spec.file ? Role::input : Role::inout,
                                 spec.layout.dtype, spec.layout.shape));
  }
  Params params = problem.params.with(one.generate.value().params);
  params["seed"] = static_cast<int64_t>(one.seed);
  const Kernel& kernel = context.helper("generate", *one.generate);
  const Tensors generated =
      call_helper(context.kernels, kernel, std::move(specs), std::move(params), inputs).outputs;
  for (TensorSpec& spec : problem.tensors) {
    const auto found = generated.find(spec.name);
    spec.generated = found != generated.end() && !same_bits(found->second, inputs.at(spec.name));
    if (spec.generated) inputs[spec.name] = as_held_by(spec.layout, found->second);
  }
  for (TensorSpec& spec : problem.tensors) {
    for (const TensorSpec& part : problem.tensors)
      spec.generated = spec.generated || (part.part_of == spec.name && part.generated);
  }
}

// Whole numbers stay whole. False if there is no such step.
bool step_towards(const Tensor& tensor, int64_t position, double target, Move move) {
  const double value = tensor.at(position);
  if (value == target || !std::isfinite(target - value)) return false;
  const bool is_whole = value == std::round(value) && target == std::round(target);
  const auto moves = [&](double step) {
    tensor.write(position, std::array{value + step});
    return tensor.at(position) != value;
  };
  const auto half = [&](double step) { return is_whole ? std::trunc(step / 2) : step / 2; };
  double step = target - value;
  while (move == Move::least_step && moves(half(step))) step = half(step);
  return moves(step);
}

}  // namespace

Tensor as_held_by(const Layout& layout, const Tensor& values) {
  const Layout stored = layout.without_broadcast();
  if (stored.is_nested()) {
    Layout seen = values.layout;
    for (size_t axis = 0; axis < layout.rank(); ++axis) {
      if (layout.strides[axis] == 0) seen.strides[axis] = 0;
    }
    return values.viewed_as(std::move(seen));
  }
  Tensor held = Tensor::allocate(layout.dtype, {layout.span()}).viewed_as(layout);
  copy(values, held);
  return held;
}

Tensors declared_inputs(const Problem& problem, uint64_t seed) {
  Tensors inputs;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_read()) add_values(problem, spec, seed, inputs);
  }
  return inputs;
}

std::optional<Tensors> redrawn_inputs(const Problem& problem, const Tensors& declared,
                                      uint64_t seed, bool with_integers) {
  std::optional<Tensors> redrawn;
  for (const TensorSpec& spec : problem.tensors) {
    if (!is_rewritable(logical_spec(spec), with_integers) || !spec.fill.is_random() ||
        (!spec.part_of.empty() && problem.tensor(spec.part_of).is_read()))
      continue;
    if (!redrawn) redrawn = declared;
    add_values(problem, spec, derive_seed(seed, "redrawn"), *redrawn);
  }
  return redrawn;
}

std::optional<Tensors> nudged_inputs(const Problem& problem, const Tensors& declared,
                                     uint64_t seed) {
  for (const TensorSpec& spec : problem.tensors) {
    const Layout stored = spec.layout.without_broadcast();
    if (!spec.is_read() || spec.constant || spec.probes == false || !is_floating(stored.dtype) ||
        !stored.is_nested())
      continue;
    Tensor given = declared.at(spec.name);
    given.layout.shape = stored.shape;
    std::vector<double> values = given.values();
    // Masks and counts must stay whole.
    if (std::ranges::all_of(values, [](double value) { return value == std::round(value); }))
      continue;
    // Each by its own amount, so that no two draws are alike. Equal values stay equal.
    for (double& value : values)
      value *= 1 - static_cast<double>(mix(std::bit_cast<uint64_t>(value) + seed) % 8) *
                       roundoff(stored.dtype);
    const Tensor made = Tensor::from_values(stored.dtype, stored.shape, values);
    Tensors nudged = declared;
    nudged[spec.name] = made.broadcast_to(spec.layout.shape);
    return nudged;
  }
  return std::nullopt;
}

Tensors with_one_element_moved(const Tensors& inputs, const Tensors& other, Move move,
                               uint64_t seed) {
  Tensors changed = inputs;
  for (auto& [name, tensor] : changed) {
    Tensor target = other.at(name);
    if (target.data == tensor.data) continue;
    const Tensor stored = tensor.viewed_as(tensor.layout.without_broadcast()).clone();
    target.layout.shape = stored.shape();
    const Tensor parts = stored.parts();
    target = target.parts();
    for (int64_t i = 0; i < parts.count(); ++i) {
      const auto position = static_cast<int64_t>((seed + i) % parts.count());
      if (step_towards(parts, position, target.at(position), move)) break;
    }
    tensor = stored.broadcast_to(tensor.shape());
  }
  return changed;
}

Tensors case_inputs(const CaseContext& context, Problem& problem, SharedInputs* shared) {
  const Case& one = context.definition;
  std::optional<Checkpoint> checkpoint;
  if (!problem.op->model_files(problem).empty())
    checkpoint.emplace(problem.params.text("checkpoint"));
  Tensors inputs;
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_read()) continue;
    if (shared == nullptr || one.generate || !spec.constant || spec.quantization ||
        !spec.part_of.empty()) {
      add_values(problem, spec, one.seed, inputs);
    } else if (checkpoint && Checkpoint::provides(spec)) {
      checkpoint->load(spec, inputs[spec.name] = shared->view(spec.name));
    } else {
      copy(values_of(spec, one.seed), inputs[spec.name] = shared->view(spec.name));
    }
  }
  if (one.generate) generate(context, problem, inputs);
  return inputs;
}

void check_declared_indices(const Case& one) {
  if (one.expect_error || one.generate || is_sequence(one) || is_custom(*one.problem.op)) return;
  constexpr int64_t most_elements = 1 << 20;
  Problem indices = one.problem;
  std::erase_if(indices.tensors, [](const TensorSpec& spec) {
    const DType dtype = spec.layout.dtype;
    return !spec.is_read() || !is_integer(dtype) || spec.quantization || !spec.part_of.empty() ||
           spec.layout.count() > most_elements;
  });
  if (!indices.tensors.empty())
    one.problem.op->check_values(one.problem, declared_inputs(indices, one.seed));
}

Tensor prompt_of(const Problem& problem, const Tensor& tokens) {
  return slice(tokens, 0, 0, problem.params.integer("prompt_len")).converted(DType::i64);
}

std::string digest_of_work(const CaseContext& context, const Params& params) {
  const Case& one = context.definition;
  Problem problem = one.problem;
  // Whatever else differs, a decoder would be tuned and confirmed on the same work.
  if (is_decoder(*problem.op) && one.unbuildable.empty())
    return sha256(prompt_of(problem, values_of(problem.tensor("tokens"), one.seed)));
  if (!one.generate) {
    std::erase_if(problem.tensors, [&](const TensorSpec& spec) {
      return (spec.part_of.empty() ? spec : one.problem.tensor(spec.part_of)).constant;
    });
  }
  std::string text;
  try {
    for (const auto& [name, tensor] : case_inputs(context, problem, nullptr)) {
      if (!problem.tensor(name).constant) text += fmt::format("{} {}\n", name, sha256(tensor));
    }
  } catch (const HelperFailed&) {
    return "";
  }
  // A custom op's params may be all that it reads.
  return text.empty() || is_custom(*problem.op) ? text + to_string(params) : text;
}

}  // namespace kg
