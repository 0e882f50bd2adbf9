#include "oracle/budget_meter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/random.hpp"
#include "ops/custom.hpp"
#include "ops/precision.hpp"
#include "oracle/black_box.hpp"

namespace kg {
namespace {

constexpr double f32_roundoff = 0x1p-24;
// A deviation is this many times smaller than a budget's unit, as one rounding's is.
constexpr double margin = 2.6;
constexpr double far_gain = 3;

// How many runs have been made by the end of a round. `near` are a careful kernel's and `staged` a
// staged one's. Each kind also has `far` runs, and more of them once one has crossed a jump.
struct Runs {
  int near;
  int staged;
  int far;
  int far_after_a_jump;
};
constexpr std::array<Runs, last_round> runs_by_round{
    {{2, 0, 0, 0}, {4, 3, 2, 2}, {10, 8, 8, 16}, {24, 24, 16, 64}}};

enum class Jitter : uint8_t { independent, by_value, even_of_zeros };

// Multiplies each floating input by 1 + size * r, for r of deviation 1.
Point jittered(Point point, double size, uint64_t seed, Jitter kind) {
  Random random(mix(seed + 1));
  const uint64_t key = random.next();
  for (auto& [name, tensor] : point.inputs) {
    if (tensor.dtype() != DType::f64) continue;
    std::vector<double> values = tensor.values();
    // A mask is exact in any kernel, and is often multiplied by something vast.
    if (std::ranges::all_of(values, [](double x) { return x == 0 || x == 1; }) &&
        kind != Jitter::even_of_zeros)
      continue;
    const double least =
        kind == Jitter::even_of_zeros ? std::max(typical_size(values), 1.0) / 256 : 0;
    for (double& value : values) {
      const uint64_t bits =
          kind == Jitter::by_value ? mix(std::bit_cast<uint64_t>(value) + key) : random.next();
      const double draw = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63 * 1.732;
      value = value == 0 && least > 0 ? least * size * draw : value * (1 + size * draw);
    }
    tensor = Tensor::from_values(DType::f64, tensor.shape(), values);
  }
  return point;
}

// A kernel may get its scalars as f32, and then works out 1 - beta from that.
Params toward_f32(const Params& params, double gain) {
  Params moved;
  for (const auto& [name, value] : params) {
    const double* number = std::get_if<double>(&value);
    if (number != nullptr && std::isnormal(static_cast<float>(*number)))
      moved[name] = *number + gain * (static_cast<float>(*number) - *number);
  }
  return moved;
}

// Several indices a row are a top-k, whose ties may go either way. One is an argmax, whose may not.
bool chooses_several(const Problem& problem) {
  const auto& tensors = problem.tensors;
  return std::ranges::any_of(tensors, [&](const TensorSpec& output) {
    const DType dtype = output.layout.dtype;
    return output.is_written() && is_integer(dtype) && bits_of(dtype) >= 32 &&
           std::ranges::any_of(tensors, [&](const TensorSpec& input) {
             return input.is_read() && is_floating(input.layout.dtype) &&
                    input.layout.rank() == output.layout.rank() && output.layout.count() > 1 &&
                    input.layout.count() > output.layout.count();
           });
  });
}

bool has_narrow_storage(const Problem& problem) {
  return bits_of(storage_of(problem).value_or(DType::f32)) < 32;
}

// Roundings to f64 cannot be simulated in f64, so those to f32 are, and scaled down.
double scale_for(const Problem& problem) {
  return problem.accumulate == Accumulate::f64 ? 0x1p-29 : 1;
}

}  // namespace

BudgetMeter::Output::Output(const TensorSpec& spec, const Tensor& values)
    : spec(spec),
      truth(values.values()),
      centre(truth),
      spreads{{{truth, roundoff(spec.layout.dtype)}, {truth, roundoff(spec.layout.dtype)}}},
      jumps{{{truth, !is_floating(spec.layout.dtype),
              values.shape().empty() || spec.sample_axis == std::ssize(values.shape()) - 1
                  ? 1
                  : values.shape().back()},
             {truth, !is_floating(spec.layout.dtype), 1}}} {}

BudgetMeter::BudgetMeter(ReferenceKernel& kernel, Point point, const Tensors& truth)
    : kernel_(kernel), problem_(kernel.problem()), point_(std::move(point)) {
  for (const TensorSpec& spec : problem_.tensors) {
    if (spec.is_written()) outputs_.emplace_back(spec, truth.at(spec.name));
  }
  start();
}

void BudgetMeter::start() {
  // Opened operations may differ from the fused ones in the last digits, and scaling would show it.
  const Tensors first =
      kernel_.is_traced() ? kernel_.attempt(point_, Simulated()) : near_run(0, false, near_gain_);
  for (Output& output : outputs_) {
    const auto values = first.find(output.spec.name);
    if (values == first.end() || !is_floating(output.spec.layout.dtype)) continue;
    if (kernel_.is_traced()) {
      output.centre = values->second.values();
    } else if (bits_of(output.spec.layout.dtype) <= 8) {
      continue;  // it may well cast to that
    } else if (const auto dtype = narrowing_in(values->second.values())) {
      narrowed_[output.spec.name] = *dtype;
      near_gain_ = std::max(near_gain_, 4 * roundoff(*dtype) / f32_roundoff);
    } else if (std::ranges::equal(values->second.values(), output.truth)) {
      near_gain_ = std::max(near_gain_, 4.0);  // it may narrow its inputs, and widen its results
    }
  }
}

Tensors BudgetMeter::near_run(int index, bool is_staged, double gain) {
  const bool varies_inputs = index % 2 == 1;
  Point point = point_;
  if (varies_inputs) point.params = toward_f32(problem_.params, margin * gain);
  if (!kernel_.is_traced())
    return kernel_.attempt(jittered(point, gain * f32_roundoff, index, Jitter::independent));
  // Another algorithm may round what the reference subtracts exactly, as exp(x - logsumexp(x))
  // does.
  if (varies_inputs && !kernel_.hints().is_elementwise) {
    point = jittered(point, 1.5 * gain * f32_roundoff, index, Jitter::independent);
    // Once jittered, such an input would count as rounded, which hides a narrow accumulator.
    for (auto& [name, tensor] : point.inputs) {
      if (!is_staged && has_narrow_storage(problem_) && dequantizes_exactly(problem_.tensor(name)))
        tensor = point_.inputs.at(name);
    }
  }
  return kernel_.attempt(point, Simulated{index, gain, is_staged});
}

void BudgetMeter::add_near_run(int index, bool is_staged) {
  const Tensors results = near_run(index, is_staged, near_gain_);
  std::optional<Tensors> nearer;
  for (Output& output : outputs_) {
    const std::string& name = output.spec.name;
    if (results.empty() || !is_floating(output.spec.layout.dtype)) continue;
    std::vector<double> errors = results.at(name).values();
    const double typical = typical_size(output.truth);
    std::vector<double> again;
    for (size_t i = 0; i < errors.size(); ++i) {
      double& error = errors[i] = (errors[i] - output.centre[i]) / near_gain_;
      const double size = std::max(typical, std::abs(output.truth[i]));
      if (!std::isfinite(error) || std::abs(error) <= size / (is_staged ? 1 : 16)) continue;
      // So large an error is a jump, unless it shrinks with the roundings.
      if (!nearer) nearer = near_run(index, is_staged, near_gain_ / 16);
      if (again.empty() && !nearer->empty()) again = nearer->at(name).values();
      const double smaller = again.empty() ? NAN : (again[i] - output.centre[i]) / near_gain_;
      error = std::abs(smaller) < std::abs(error) / 8 ? 16 * smaller : NAN;
    }
    output.spreads[is_staged].add(std::move(errors));
  }
}

void BudgetMeter::add_far_runs(int count, bool is_staged) {
  if (far_runs_[is_staged] >= count) return;
  const bool is_traced = kernel_.is_traced();
  const double storage = roundoff(storage_of(problem_).value_or(DType::f32));
  // A black box's inputs move by this many roundings to f32, which must cover the order of its
  // sums.
  double terms = 1;
  for (const Output& output : outputs_)
    terms = std::max(
        terms, is_traced || kernel_.hints().is_elementwise ? 1 : most_terms(problem_, output.spec));
  const double jitter =
      is_staged ? storage / f32_roundoff : std::max(std::sqrt(64 + terms), 2 * near_gain_);
  const double gain = (is_traced ? far_gain : jitter) * std::max(scale_for(problem_), 0x1p-22);
  const double share = 16 * gain * (is_staged && is_traced ? storage / 8 : f32_roundoff);
  std::vector<std::vector<double>> reaches;
  for (const Output& output : outputs_) {
    reaches.push_back(output.spreads[is_staged && is_traced].deviations());
    for (double& reach : reaches.back()) reach *= 5 * gain;
  }
  // Of two runs with opposite roundings, one moves toward any jump.
  for (int& run = far_runs_[is_staged]; run < count; ++run) {
    const double signed_gain = run % 2 == 0 ? gain : -gain;
    const Tensors results =
        is_traced ? kernel_.attempt(point_, Simulated{run / 2, signed_gain, is_staged, true})
                  : kernel_.attempt(jittered(
                        point_, signed_gain * f32_roundoff, run / 2,
                        chooses_several(problem_) ? Jitter::even_of_zeros : Jitter::by_value));
    for (size_t i = 0; i < outputs_.size() && !results.empty(); ++i)
      outputs_[i].jumps[is_staged].add(results.at(outputs_[i].spec.name).values(), reaches[i],
                                       share);
  }
}

void BudgetMeter::add_directed_runs() {
  if (!narrowed_.empty() || std::exchange(has_directed_runs_, true)) return;
  const std::map<std::string, DirectedValues> runs = kernel_.directed(point_);
  for (Output& output : outputs_) {
    if (!runs.contains(output.spec.name)) continue;
    output.inner = inner_errors(runs.at(output.spec.name), point_.is_probe);
    output.undirected = undirected_errors(runs.at(output.spec.name), output.inner);
  }
}

Budgets BudgetMeter::budgets_for(const Output& output, const Tensors& plain,
                                 const Tensors& original, bool asked_plain) {
  const auto& [careful, staged] = output.spreads;
  const std::string& name = output.spec.name;
  Budgets budgets(output.truth.size());
  if (kernel_.is_traced()) {
    const double scale = scale_for(problem_);
    // Errors that move together do not average out over the elements.
    const double careful_unit = scale * margin * (1 + 2 * careful.coherence());
    const double staged_unit = margin * (1 + 2 * staged.coherence());
    budgets.careful = careful.deviations();
    budgets.staged = staged.deviations();
    for (size_t i = 0; i < output.truth.size(); ++i) {
      const double least = budgets.careful[i] *= careful_unit;
      const double whole = std::max(least, budgets.staged[i] * staged_unit);
      budgets.staged[i] = std::sqrt((whole - least) * (whole + least));
    }
    budgets.lean = {scale * careful.lean(), std::max(0.0, staged.lean() - careful.lean())};
  } else if (is_floating(output.spec.layout.dtype)) {
    BlackBoxOutput seen{output.truth, careful.deviations(), careful.lean() / f32_roundoff,
                        kernel_.terms_in(output.spec)};
    for (double& slope : seen.slopes) slope /= f32_roundoff;
    if (narrowed_.contains(name)) seen.narrowed_to = narrowed_.at(name);
    seen.inner = output.inner;
    if (!plain.empty()) seen.plain = plain.at(name).values();
    if (!original.empty()) seen.original = original.at(name).values();
    if (asked_plain) seen.undirected = output.undirected;
    budgets = black_box_budgets(problem_, output.spec, point_.inputs, seen, point_.is_probe);
  }
  // An approximation that is good to twenty last places is imprecise, but not wrong.
  for (size_t i = 0; i < output.truth.size(); ++i)
    budgets.staged[i] =
        std::hypot(budgets.staged[i], 24 * f32_roundoff * scale_for(problem_) * output.truth[i]);
  for (const bool needs_staging : {false, true}) {
    for (auto [position, other] : output.jumps[needs_staging].by_position(point_.is_probe)) {
      other.needs_staging = needs_staging;
      budgets.alternatives[position].push_back(other);
    }
  }
  budgets.is_selection = output.jumps[0].is_selection();
  return budgets;
}

BudgetsByOutput BudgetMeter::after_round(int round) {
  const Runs& runs = runs_by_round.at(round - 1);
  const bool is_traced = kernel_.is_traced();
  const bool has_floats = std::ranges::any_of(
      outputs_, [](const Output& output) { return is_floating(output.spec.layout.dtype); });
  const bool may_stage =
      has_narrow_storage(problem_) && (is_traced || problem_.storage_intermediates);
  for (const bool is_staged : {false, true}) {
    if (is_staged && !may_stage) break;
    const int near = !has_floats ? 0 : !is_staged ? runs.near : is_traced ? runs.staged : 0;
    for (int& run = near_runs_[is_staged]; run < near; ++run) add_near_run(run, is_staged);
    add_far_runs(runs.far, is_staged);
    if (std::ranges::any_of(outputs_,
                            [&](const Output& one) { return one.jumps[is_staged].any(); }))
      add_far_runs(runs.far_after_a_jump, is_staged);
  }
  if (has_floats &&
      std::ranges::all_of(outputs_, [](const Output& one) { return one.spreads[0].runs() == 0; }))
    return {};
  if (!is_traced && round >= 2) add_directed_runs();
  const bool has_inner =
      std::ranges::any_of(outputs_, [](const Output& one) { return !one.inner.empty(); });
  // These show what a kernel that is written like the reference loses, which the loose budget
  // allows.
  const bool asks_plain = !is_traced && round >= 3;
  const Tensors plain = asks_plain ? kernel_.plain(point_) : Tensors();
  const Tensors original =
      asks_plain && plain.empty() && has_inner ? kernel_.original_at(point_) : Tensors();
  BudgetsByOutput budgets;
  for (const Output& output : outputs_)
    budgets[output.spec.name] = budgets_for(output, plain, original, asks_plain);
  return budgets;
}

}  // namespace kg
