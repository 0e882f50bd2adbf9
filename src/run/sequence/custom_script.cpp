#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "judge/rows.hpp"
#include "judge/standard.hpp"
#include "ops/probe.hpp"
#include "oracle/inputs.hpp"
#include "run/assistants.hpp"
#include "run/sequence/examiner.hpp"
#include "tensor/slice.hpp"

// Each step is judged as a case of its own, whose inputs include the state that the kernel itself
// left. So the budget of one call holds at every step, however long the run.
namespace kg {
namespace {

std::optional<size_t> axis_named(const TensorSpec& spec, std::string_view name) {
  const auto found = std::ranges::find(spec.axes, name);
  return found == spec.axes.end() ? std::nullopt : std::optional<size_t>(found - spec.axes.begin());
}

void keep_worse(std::optional<Comparison>& kept, const std::optional<Comparison>& next) {
  if (!kept) kept = next;
  if (!kept || !next) return;
  kept->allclose &= next->allclose;
  kept->finite &= next->finite;
  kept->passed &= next->passed;
  for (double Comparison::*figure : {&Comparison::relative_l2, &Comparison::max_abs}) {
    if (!(*next.*figure <= *kept.*figure)) *kept.*figure = *next.*figure;
  }
  kept->tight_score = std::max(kept->tight_score, next->tight_score);
  kept->loose_score = std::max(kept->loose_score, next->loose_score);
}

void keep_worse(OutputMetrics& kept, const OutputMetrics& next) {
  kept.decided_by = next.decided_by;
  kept.relative_l2_limit = next.relative_l2_limit;
  kept.rows_total += next.rows_total;
  kept.rows_checked += next.rows_checked;
  if (next.bitwise_equal) kept.bitwise_equal = kept.bitwise_equal != false && *next.bitwise_equal;
  keep_worse(kept.candidate_vs_original, next.candidate_vs_original);
  keep_worse(kept.candidate_vs_fp64_sample, next.candidate_vs_fp64_sample);
  keep_worse(kept.original_vs_fp64_sample, next.original_vs_fp64_sample);
}

class CustomExaminer final : public Examiner {
 public:
  CustomExaminer(const Case& one, const Problem& problem, Tensors start, uint64_t seed,
                 StepSources sources)
      : declared_(one.problem),
        problem_(problem),
        seed_(seed),
        sources_(std::move(sources)),
        inputs_(std::move(start)),
        state_(inputs_) {
    for (const std::string& name : fresh_inputs(one))
      fresh_.tensors.push_back(problem.tensor(name));
  }

  const Tensors& inputs_for(const Step& step) override {
    for (auto& [name, values] : declared_inputs(fresh_, mix(mix(seed_) + step.position)))
      inputs_[name] = std::move(values);
    return inputs_;
  }

  void examine(const Step& step, const Tensors& outputs) override {
    const Tensors got = defined(step, outputs);
    for (const TensorSpec& spec : fresh_.tensors) state_[spec.name] = inputs_.at(spec.name);
    if (sources_.reference || sources_.witness) judge(step, got);
    for (const TensorSpec& spec : problem_.tensors) {
      if (spec.role == Role::inout) state_[spec.name] = got.at(spec.name);
    }
    remember(step, got);
    ++record_.steps_checked;
    if (!step.is_last) return;
    result_ = got;
    warnings_.insert(warnings_.end(), insensitive_.begin(), insensitive_.end());
  }

  bool recheck(const Step& step, const Tensors& outputs) override {
    const auto kept = kept_.find(step.index);
    if (kept == kept_.end() || all_same_bits(kept->second, outputs)) return true;
    Tensors got = defined(step, outputs);
    Tensors first = got;
    for (const auto& [name, values] : kept->second) first[name] = values;
    if (all_same_bits(got, first)) return true;
    const Judgement judgement = Judge(problem_, nullptr, seed_).judge(got, &first, Effort::quick);
    for (Finding finding : findings_on("candidate", judgement.findings)) {
      finding.message.insert(0, "with its own first run standing in for the original, ");
      throw Diverged(step, std::move(finding));
    }
    return false;
  }

 private:
  // Copies, in which the state's slots beyond the step are as they started: they are scratch.
  Tensors defined(const Step& step, const Tensors& outputs) const {
    Tensors copies = clone_all(outputs);
    for (const TensorSpec& spec : problem_.tensors) {
      const auto axis = axis_named(spec, "position");
      const int64_t beyond = axis ? spec.layout.shape[*axis] - step.end() : 0;
      if (spec.role != Role::inout || !axis || beyond <= 0) continue;
      copy(slice(inputs_.at(spec.name), *axis, step.end(), beyond),
           slice(copies.at(spec.name), *axis, step.end(), beyond));
    }
    return copies;
  }

  // Later runs are held to each stage's end, and to the outputs of as many other steps as fit.
  void remember(const Step& step, Tensors got) {
    constexpr int64_t most_bytes = 256 << 20;
    if (!step.ends_stage) {
      std::erase_if(got, [&](const auto& entry) { return problem_.tensor(entry.first).is_read(); });
      for (const auto& entry : got) kept_bytes_ += entry.second.layout.bytes();
      if (kept_bytes_ > most_bytes) return;
    }
    kept_[step.index] = std::move(got);
  }

  void judge(const Step& step, const Tensors& got) {
    Reference reference;
    if (sources_.reference) {
      reference = reference_from(
          declared_, [&](const Cut& cut) { return sources_.reference(step, state_, cut); });
    }
    std::optional<Tensors> theirs;
    if (sources_.witness) theirs = defined(step, sources_.witness(step, state_));
    Judge judge(problem_, reference, seed_ + step.index);
    const Judgement judgement = judge.judge(got, theirs ? &*theirs : nullptr, Effort::thorough);
    for (const auto& [name, metrics] : judgement.metrics) keep_worse(metrics_[name], metrics);

    std::vector<Finding> findings = findings_on("candidate", judgement.findings);
    // Wrong state explains a wrong output, and says where the fault is.
    std::stable_partition(findings.begin(), findings.end(), [&](const Finding& finding) {
      return problem_.tensor(finding.output).is_read();
    });
    for (const Finding& finding : findings) {
      if (finding.severity == Severity::failure)
        throw locate(step, finding, got, reference, theirs);
      if (!has_finding(warnings_, finding.kind))
        warnings_.push_back(Diverged(step, finding).finding);
    }
    // An output is insensitive only if it is so at every step.
    if (step.index > 0 && insensitive_.empty()) return;
    const std::vector<Finding> now = judge.insensitivity(theirs.has_value());
    if (step.index == 0) insensitive_ = now;
    std::erase_if(insensitive_, [&](const Finding& finding) {
      return std::ranges::count(now, finding.output, &Finding::output) == 0;
    });
  }

  // Names the lowest layer that has a wrong element, and the first such position in it.
  Diverged locate(const Step& step, const Finding& finding, const Tensors& got,
                  const Reference& reference, const std::optional<Tensors>& theirs) const {
    const TensorSpec& spec = problem_.tensor(finding.output);
    const RowView view(spec.layout.shape, problem_.op->sampling(problem_, spec));
    std::vector<int64_t> rows(view.rows());
    std::iota(rows.begin(), rows.end(), 0);
    const std::vector<Expected> truth =
        reference
            ? reference({{spec.name, rows}}).at(spec.name)
            : expectations_from(problem_, spec, view, rows, theirs.value().at(spec.name), nullptr);
    const std::vector<double> values = view.read(got.at(spec.name), rows);
    const Standard standard(problem_, spec);
    const Level level = finding.kind == FindingKind::precision_loss ? Level::tight : Level::loose;

    using Place = std::pair<std::optional<int64_t>, std::optional<int64_t>>;
    std::optional<Place> first;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (standard.overshoot(level, truth[i], values[i]) <= 1) continue;
      const Shape index =
          unravel(view.position(i / view.width(), i % view.width()), spec.layout.shape);
      const auto along = [&](std::string_view name) {
        const auto axis = axis_named(spec, name);
        return axis ? std::optional(index[*axis]) : std::nullopt;
      };
      const Place place{along("layer"), along("position")};
      first = std::min(first.value_or(place), place);
    }
    const auto [layer, position] = first.value_or(Place());
    return {step, finding, position, layer};
  }

  const Problem& declared_;  // before `generate` has run
  const Problem& problem_;
  uint64_t seed_;
  StepSources sources_;
  Problem fresh_;
  Tensors inputs_;
  Tensors state_;  // the inputs of the next step to be judged
  std::vector<Finding> insensitive_;
  std::map<int64_t, Tensors> kept_;
  int64_t kept_bytes_ = 0;
};

// The original, from the same state, in chunks no longer than its own.
Tensors testimony(Player& witness, const Step& step, const Tensors& state) {
  const int64_t chunk =
      std::ranges::find(witness.steps(), step.stage_index, &Step::stage_index)->count;
  try {
    witness.rewind(state);
    for (Step part = step; part.position < step.end(); part.position += chunk) {
      part.count = std::min(chunk, step.end() - part.position);
      witness.play(part, state, {.keeps_outputs = part.position > step.position});
    }
  } catch (const Diverged& diverged) {
    throw AssistantFailed(witness.kernel(), {.faults = {diverged.finding}});
  }
  return witness.outputs();
}

StepSources live_sources(const CaseContext& context, Player* witness, Tape* tape) {
  const auto taped = [tape](const std::string& track, Tensors frame) {
    if (tape != nullptr) tape->record(track, frame);
    return frame;
  };
  StepSources sources;
  if (context.definition.reference) {
    sources.reference = [&context, taped](const Step& step, const Tensors& state, const Cut& cut) {
      Case one = context.definition;
      one.problem.params = one.problem.params.with(step.params());
      return taped("reference", reference_kernel(context.kernels, one, context.device, state)(cut));
    };
  }
  if (witness != nullptr) {
    sources.witness = [witness, taped](const Step& step, const Tensors& state) {
      return taped("witness", testimony(*witness, step, state));
    };
  }
  return sources;
}

class CustomScript final : public Script {
 public:
  CustomScript(const CaseContext& context, const Problem& problem, Tensors inputs, Tape* tape)
      : context_(context), problem_(problem), inputs_(std::move(inputs)), tape_(tape) {}

  std::unique_ptr<Examiner> examiner(uint64_t variation, Player* witness) override {
    const uint64_t seed = context_.definition.seed + mix(variation);
    Tensors start =
        variation == 0 ? inputs_ : redrawn_inputs(problem_, inputs_, seed).value_or(inputs_);
    return custom_examiner(context_.definition, problem_, std::move(start), seed,
                           live_sources(context_, witness, variation == 0 ? tape_ : nullptr));
  }

  bool has_variations() const override {
    return std::ranges::any_of(problem_.tensors, [](const TensorSpec& spec) {
      return is_rewritable(spec) && spec.fill.is_random();
    });
  }
  bool affords_probe() const override { return true; }
  bool has_reference() const override { return context_.definition.reference.has_value(); }

 private:
  const CaseContext& context_;
  const Problem& problem_;
  Tensors inputs_;
  Tape* tape_;
};

}  // namespace

std::unique_ptr<Script> custom_script(const CaseContext& context, const Problem& problem,
                                      Tensors inputs, Tape* tape) {
  return std::make_unique<CustomScript>(context, problem, std::move(inputs), tape);
}

std::unique_ptr<Examiner> custom_examiner(const Case& one, const Problem& problem, Tensors start,
                                          uint64_t seed, StepSources sources) {
  return std::make_unique<CustomExaminer>(one, problem, std::move(start), seed, std::move(sources));
}

}  // namespace kg
