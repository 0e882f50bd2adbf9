#include "oracle/oracle.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "model/logical.hpp"
#include "ops/custom.hpp"
#include "ops/decoder.hpp"
#include "ops/gradients.hpp"
#include "ops/probe.hpp"
#include "ops/registry.hpp"
#include "oracle/call_trial.hpp"
#include "oracle/generic_probes.hpp"
#include "oracle/inputs.hpp"
#include "oracle/quantized_probes.hpp"
#include "oracle/sequence_trial.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

// All that shapes a transcript, besides the values of the inputs.
std::string precision_key(const Problem& problem) {
  std::string key = std::to_string(static_cast<int>(problem.accumulate));
  for (const auto& [name, value] : problem.params) {
    if (name != "chunk_size") key += fmt::format(" {}={}", name, to_string(value));
  }
  for (const TensorSpec& spec : problem.tensors) key += name_of(spec.layout.dtype);
  return key;
}

std::shared_ptr<Transcript> transcript_in(Transcripts& kept, const std::string& key,
                                          const Problem& problem) {
  constexpr int64_t most_bytes = 1 << 30;
  const auto found = std::ranges::find_if(kept, [&](const auto& one) { return one.first == key; });
  if (found != kept.end()) {
    kept.splice(kept.begin(), kept, found);
  } else {
    int64_t bytes = 0;
    kept.remove_if([&](const auto& one) { return (bytes += one.second->bytes()) > most_bytes; });
    kept.emplace_front(key, std::make_shared<Transcript>(problem));
  }
  return kept.front().second;
}

// Ids at which a kernel's index arithmetic, or its idea of padding, goes wrong.
std::map<std::string, Fill> special_prompts(const Problem& problem) {
  const double vocab = problem.params.number("vocab");
  return {{"a prompt of the last ids", Fill::integers(std::max(vocab - 4, 0.0), vocab)},
          {"a prompt of the first ids", Fill::integers(0, std::min(vocab, 4.0))}};
}

// By the work of one call of the reference, in which an operation costs as much as many elements.
size_t affordable_probes(const Problem& problem, const Hints& hints) {
  const auto work = static_cast<double>(elements_of(problem) + 128 * hints.operations);
  return static_cast<size_t>(std::clamp(0x1p25 / work, 4.0, 1000.0));
}

}  // namespace

Oracle::Oracle(TrialSetup declared, Transcripts& transcripts)
    : setup_(std::move(declared)), transcripts_(transcripts) {
  const Problem& problem = setup_.problem;
  if (!setup_.definition.expect_error) problem.op->check_values(problem, setup_.inputs);
  if (is_decoder(*problem.op))
    record_tensors(digests_, problem, setup_.inputs, nullptr, nullptr, {});
  passed_.push_back(start(setup_, ""));
}

TrialSetup Oracle::setup_for(Tensors inputs) const {
  return {setup_.definition, setup_.sources, setup_.problem,
          std::move(inputs), setup_.seed,    &declared()};
}

// The declared inputs, with those stored anew whose logical values are no longer the declared ones.
std::optional<Tensors> Oracle::stored(const std::optional<Tensors>& logical) const {
  if (!logical) return std::nullopt;
  Tensors inputs = setup_.inputs;
  for (const auto& [name, values] : *logical) {
    if (values.data != declared().logical_inputs().at(name).data)
      store_values(setup_.problem, setup_.problem.tensor(name), values, inputs);
  }
  return inputs;
}

template <typename AnyProbe, typename... More>
Oracle::MakeInputs Oracle::applying(const AnyProbe& probe, More... more) const {
  return [=, this] {
    return stored(apply(probe, declared().logical(), declared().logical_inputs(), more...));
  };
}

std::vector<Oracle::FormatProbe> Oracle::format_probes() const {
  std::vector<FormatProbe> probes;
  for (const GenericProbe& probe : block_probes(declared().logical()))
    probes.push_back({probe.name, applying(probe), true});
  for (const CodeProbe& probe : code_probes(setup_.problem, setup_.seed)) {
    probes.push_back(
        {probe.name, [=, this] { return probe.change(setup_.inputs); }, probe.is_within_range});
  }
  return probes;
}

// `label` tells its values from the case's others.
std::unique_ptr<Trial> Oracle::start(TrialSetup setup, const std::string& label) {
  if (!is_sequence(setup.definition)) return call_trial(std::move(setup));
  if (!is_decoder(*setup.problem.op)) return sequence_trial(std::move(setup), nullptr);
  std::string key = fmt::format("{} {} {}", setup_.seed, label, precision_key(setup.problem));
  for (const InputRecord& input : digests_.inputs) key += input.sha256;
  GetTranscript get = std::bind_front(transcript_in, std::ref(transcripts_), key, setup.problem);
  return sequence_trial(std::move(setup), std::move(get));
}

std::unique_ptr<Trial> Oracle::trial_on(Tensors inputs) {
  return call_trial(setup_for(std::move(inputs)));
}

std::unique_ptr<Trial> Oracle::redrawn(uint64_t variation, bool with_integers) {
  TrialSetup setup = setup_for(setup_.inputs);
  const Problem& problem = setup.problem;
  setup.seed += is_sequence(setup.definition) ? mix(variation) : variation - 1;
  if (is_decoder(*problem.op)) {
    Tensor& tokens = setup.inputs.at("tokens");
    tokens = make_filled(tokens.dtype(), tokens.shape(),
                         Fill::integers(0, problem.params.number("vocab")),
                         derive_seed(setup.seed, "another prompt"));
  } else if (auto inputs = redrawn_inputs(problem, setup.inputs, setup.seed, with_integers)) {
    setup.inputs = std::move(*inputs);
  } else {
    return nullptr;
  }
  return start(std::move(setup), std::to_string(variation));
}

std::unique_ptr<Trial> Oracle::redrawn_for_timing(uint64_t variation) {
  const Case& one = setup_.definition;
  if (!one.probes && !is_sequence(one)) return nullptr;
  // What `generate` has made may fit only the integers that it was given.
  if (auto trial = redrawn(variation, is_custom(*setup_.problem.op) && !one.generate)) return trial;
  if (is_sequence(one)) return nullptr;
  std::optional<Tensors> inputs =
      stored(nudged_inputs(declared().logical(), declared().logical_inputs(), variation));
  return inputs ? trial_on(std::move(*inputs)) : nullptr;
}

std::vector<ProbeTrial> Oracle::custom_probes() {
  const Problem& problem = declared().logical();
  const Tensors& inputs = declared().logical_inputs();
  const Hints& hints = setup_.sources.hints();
  std::vector<ProbeTrial> all;
  const auto add = [&](const std::string& name, Scope scope, const MakeInputs& make_inputs,
                       bool is_within_range = false) {
    const auto start = [=, this]() -> std::unique_ptr<Trial> {
      std::optional<Tensors> made = make_inputs();
      if (!made) return nullptr;
      TrialSetup setup = setup_for(std::move(*made));
      setup.carries_tolerances = true;
      setup.generic = scope;
      setup.is_within_range = is_within_range;
      return call_trial(std::move(setup));
    };
    all.push_back({.name = name, .start = start, .is_generic = true});
  };
  for (const FormatProbe& probe : format_probes())
    add(probe.name, Scope::sums, probe.make_inputs, probe.is_within_range);
  for (const GenericProbe& probe : generic_probes(problem, inputs, hints, setup_.seed))
    add(probe.name, probe.scope, applying(probe));
  for (const Probe& probe : probes_of(problem, inputs))
    add(probe.name, Scope::sums, applying(probe, setup_.seed));
  if (const size_t most = affordable_probes(problem, hints); all.size() > most) {
    setup_.sources.record->sampled.push_back(
        fmt::format("the first {} of {} generic probes, as the case is large", most, all.size()));
    all.resize(most);
  }
  return all;
}

// Each step draws its own values, so these change the fills. Only an original can be their witness.
std::vector<ProbeTrial> Oracle::custom_sequence_probes() {
  if (declared().result(Side::original) == nullptr) return {};
  const auto start_scaled = [this](double factor) -> std::unique_ptr<Trial> {
    TrialSetup setup = setup_for(setup_.inputs);
    Problem scaled;
    for (TensorSpec& spec : setup.problem.tensors) {
      if (!is_variable(spec) || !is_floating(part_type(spec.layout.dtype)) || spec.quantization ||
          !spec.part_of.empty() || spec.fill.kind != Fill::Kind::normal)
        continue;
      for (double& number : spec.fill.numbers) number *= factor;
      scaled.tensors.push_back(spec);
    }
    if (scaled.tensors.empty()) return nullptr;
    for (auto& [name, values] : declared_inputs(scaled, setup.seed)) setup.inputs[name] = values;
    setup.generic = Scope::sums;
    return start(std::move(setup), "");
  };
  if (std::ranges::any_of(setup_.problem.tensors, [](const TensorSpec& spec) {
        return spec.tolerance && is_floating(spec.layout.dtype);
      }))
    return {};  // it was chosen for the declared fills
  return {{"values 16 times as large", std::bind_front(start_scaled, 16), false, {}, true},
          {"values a 256th as large", std::bind_front(start_scaled, 0x1p-8), false, {}, true}};
}

std::vector<ProbeTrial> Oracle::probes() {
  const Problem& problem = setup_.problem;
  // Each of a decoder's takes its whole reference, which for the first may be a few seconds.
  const double flops = is_decoder(*problem.op) ? problem.op->flops(problem) : 0;
  if (flops >= 2e10) return {};
  const auto probe_on = [this](Tensors inputs, const Params& scalars, const std::string& label) {
    TrialSetup setup = setup_for(std::move(inputs));
    setup.problem.params = setup.problem.params.with(scalars);
    setup.carries_tolerances = true;
    return start(std::move(setup), label);
  };

  std::vector<ProbeTrial> all{
      {"new values at the same addresses", [this] { return redrawn(1); }, true}};
  if (flops >= 2e9) return all;
  if (is_custom(*problem.op)) {
    if (has_generic_probes_ && setup_.sources.reference && setup_.sources.hints) {
      std::ranges::move(is_sequence(setup_.definition) ? custom_sequence_probes() : custom_probes(),
                        std::back_inserter(all));
    }
    return all;
  }
  if (is_decoder(*problem.op)) {
    for (const auto& prompt : special_prompts(problem)) {
      all.push_back({prompt.first, [=, this] {
                       Tensors inputs = setup_.inputs;
                       Tensor& tokens = inputs.at("tokens");
                       tokens =
                           make_filled(tokens.dtype(), tokens.shape(), prompt.second, setup_.seed);
                       return probe_on(std::move(inputs), {}, prompt.first);
                     }});
    }
  }
  const auto add = [&](const std::string& name, const MakeInputs& make_inputs) {
    all.push_back({name, [=] {
                     std::optional<Tensors> inputs = make_inputs();
                     return inputs ? probe_on(std::move(*inputs), {}, name) : nullptr;
                   }});
  };
  for (const Probe& probe : probes_of(declared().logical(), declared().logical_inputs()))
    add(probe.name, applying(probe, setup_.seed));
  for (const FormatProbe& probe : format_probes()) add(probe.name, probe.make_inputs);

  const Case& one = setup_.definition;
  // The last probe changes a scalar such as eps, unless a side has set that param for itself.
  const Params scalars = problem.op->other_scalars(declared().logical());
  std::string name = "the same shapes but";
  for (const auto& [key, value] : scalars) {
    if (one.candidate.params.contains(key) || (one.original && one.original->params.contains(key)))
      return all;
    name += fmt::format(" {}={}", key, to_string(value));
  }
  if (!scalars.empty())
    all.push_back(
        {name, [=, this] { return probe_on(setup_.inputs, scalars, ""); }, false, scalars});
  return all;
}

void Oracle::record(CaseResult& figures) const {
  figures.inputs = digests_.inputs;
  declared().record(figures);
  OracleRecord& oracle = figures.oracle.emplace(*setup_.sources.record);
  for (const OutputRecord& output : figures.outputs) {
    const OutputMetrics& metrics = output.metrics;
    if (metrics.rows_checked > 0 && metrics.rows_checked < metrics.rows_total)
      oracle.sampled.push_back(fmt::format("{} of the {} rows of {}", metrics.rows_checked,
                                           metrics.rows_total, output.name));
  }
  if (is_decoder(*setup_.problem.op))
    figures.sequence.value().prompt_sha256 =
        sha256(prompt_of(setup_.problem, setup_.inputs.at("tokens")));
  if (setup_.saving == nullptr) return;

  SavedCase& saved = *setup_.saving;
  saved.definition = figures.definition;
  saved.case_sha256 = figures.case_sha256;
  saved.inputs = setup_.inputs;
  for (const TensorSpec& spec : setup_.problem.tensors) {
    if (spec.generated) saved.generated.push_back(spec.name);
  }
  for (const Side side : {Side::candidate, Side::original}) {
    if (const Tensors* result = declared().result(side)) saved.outputs[name_of(side)] = *result;
  }
  saved.judged = declared().is_judged();
}

}  // namespace kg
