// Each step is judged as a case of its own, whose inputs include the state that the kernel itself
// left. So the budget of one call holds at every step, however long the run.
#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "judge/code_intervals.hpp"
#include "judge/policy.hpp"
#include "judge/rows.hpp"
#include "judge/standard.hpp"
#include "model/logical.hpp"
#include "oracle/inputs.hpp"
#include "oracle/step_judge.hpp"
#include "suite/sequence.hpp"
#include "tensor/slice.hpp"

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
  kept->max_ulp = std::max(kept->max_ulp, next->max_ulp);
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

class CustomJudge final : public StepJudge {
 public:
  CustomJudge(const TrialSetup& setup, StepTruth truth)
      : problem_(setup.problem),
        logical_(logical_problem(problem_)),
        seed_(setup.seed),
        truth_(std::move(truth)),
        inputs_(setup.inputs),
        state_(inputs_),
        is_thorough_(setup.declared == nullptr && setup.scored_otherwise == nullptr),
        counts_coverage_(setup.scored_otherwise == nullptr),
        steps_(steps_of(setup.definition, setup.definition.candidate).size()) {
    for (const std::string& name : fresh_inputs(setup.definition))
      fresh_.tensors.push_back(problem_.tensor(name));
  }

  const Tensors& inputs_for(const Step& step) override {
    for (auto& [name, values] : declared_inputs(fresh_, mix(mix(seed_) + step.position)))
      inputs_[name] = std::move(values);
    // For a step that does not return. Only in the first run is its state known.
    if (step.index == record.steps_checked) {
      for (const TensorSpec& spec : fresh_.tensors) state_[spec.name] = inputs_.at(spec.name);
      failure_tensors = [state = state_] {
        Tensors all;
        put_group(all, "input", state);
        return all;
      };
    }
    return inputs_;
  }

  void take(const Step& step, const Tensors& outputs) override {
    const Tensors got = defined(step, outputs);
    judge(step, to_judged(got));
    failure_tensors = nullptr;
    for (const TensorSpec& spec : problem_.tensors) {
      if (spec.role == Role::inout) state_[spec.name] = got.at(spec.name);
    }
    remember(step, got);
    ++record.steps_checked;
    if (!step.is_last) return;
    result = got;
    remarks.insert(remarks.end(), insensitive_.begin(), insensitive_.end());
    for (const auto& [name, one] : coverage_)
      std::ranges::move(one.gap(name, false), std::back_inserter(remarks));
  }

  bool recheck(const Step& step, const Tensors& outputs) override {
    const auto kept = kept_.find(step.index);
    if (kept == kept_.end() || all_same_bits(kept->second, outputs)) return true;
    Tensors got = defined(step, outputs);
    Tensors first = got;
    for (const auto& [name, values] : kept->second) first[name] = values;
    if (all_same_bits(got, first)) return true;
    first = to_judged(first);
    const Judgement judgement =
        Judge(logical_, {}, seed_).judge(to_judged(got), &first, Effort::quick);
    for (Observation seen : of_side(Side::candidate, judgement.seen)) {
      seen.message.insert(0, "with its own first run standing in for the original, ");
      throw Diverged(step, std::move(seen));
    }
    return false;
  }

 private:
  Tensors to_judged(const Tensors& outputs) const {
    return judged_values(problem_, state_, outputs, false);
  }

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
    const Reference reference = truth_.reference(step, state_);
    std::optional<Tensors> theirs = truth_.witness ? truth_.witness(step, state_) : std::nullopt;
    if (theirs) theirs = to_judged(defined(step, *theirs));
    if (!reference.rows && !theirs) return;
    const auto shared = std::make_shared<Judge>(logical_, reference, seed_ + step.index);
    Judge& judge = *shared;
    if (is_thorough_) judge.check_every_row(1 / static_cast<double>(steps_));
    const Judgement judgement = judge.judge(got, theirs ? &*theirs : nullptr, Effort::thorough);
    for (const auto& [name, now] : judgement.metrics) keep_worse(metrics[name], now);

    if (counts_coverage_) judge.add_coverage(got, coverage_);
    Observations found = of_side(Side::candidate, judgement.seen);
    // Wrong state explains a wrong output, and says where the fault is.
    std::stable_partition(found.begin(), found.end(), [&](const Observation& seen) {
      return problem_.tensor(seen.output).is_read();
    });
    if (const Observation* first = Policy().first_fault(found)) {
      failure_tensors = [shared, state = state_, got, theirs] {
        const Tensors* original = theirs ? &*theirs : nullptr;
        return call_tensors(state, &got, original, *shared, original);
      };
      Diverged diverged = locate(step, *first, got, reference, theirs);
      for (const Observation& seen : found) {
        if (&seen != first && Policy().is_fault(seen)) diverged.seen.push_back(at_step(step, seen));
      }
      throw std::move(diverged);
    }
    for (const Observation& seen : found) {
      if (!has_kind(remarks, seen.kind)) remarks.push_back(at_step(step, seen));
    }
    // An output is insensitive only if it is so at every step.
    if (step.index > 0 && insensitive_.empty()) return;
    const Observations now = judge.insensitivity(theirs.has_value());
    if (step.index == 0) insensitive_ = now;
    std::erase_if(insensitive_, [&](const Observation& seen) {
      return std::ranges::count(now, seen.output, &Observation::output) == 0;
    });
  }

  // Names the lowest layer that has a wrong element, and the first such position in it.
  Diverged locate(const Step& step, const Observation& seen, const Tensors& got,
                  const Reference& reference, const std::optional<Tensors>& theirs) const {
    const TensorSpec& spec = logical_.tensor(seen.output);
    const RowView view(spec.layout.shape, logical_.op->sampling(logical_, spec));
    std::vector<int64_t> rows(view.rows());
    std::iota(rows.begin(), rows.end(), 0);
    const std::vector<Expected> truth =
        reference.rows
            ? reference.rows({{spec.name, rows}}).at(spec.name)
            : expectations_from(logical_, spec, view, rows, theirs.value().at(spec.name), nullptr);
    const std::vector<double> values = JudgedOutput(spec, got).read(view, rows, truth);
    const Standard standard(logical_, spec);
    const Level level = seen.kind == FindingKind::precision_loss ? Level::tight : Level::loose;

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
    return {step, seen, position, layer};
  }

  const Problem& problem_;
  Problem logical_;
  uint64_t seed_;
  StepTruth truth_;
  Problem fresh_;
  Tensors inputs_;
  Tensors state_;  // the inputs of the next step to be judged
  bool is_thorough_;
  bool counts_coverage_;
  size_t steps_;
  std::map<std::string, Coverage> coverage_;
  Observations insensitive_;
  std::map<int64_t, Tensors> kept_;
  int64_t kept_bytes_ = 0;
};

}  // namespace

std::unique_ptr<StepJudge> custom_judge(const TrialSetup& setup, StepTruth truth) {
  return std::make_unique<CustomJudge>(setup, std::move(truth));
}

}  // namespace kg
