#include "oracle/sequence_trial.hpp"

#include "exec/helpers.hpp"
#include "judge/standard.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

class SequenceTrial final : public Trial {
 public:
  SequenceTrial(TrialSetup setup, GetTranscript transcript)
      : Trial(std::move(setup)), transcript_(std::move(transcript)) {}

  const Tensors& inputs_for(Side side, const Step& step) override {
    std::unique_ptr<StepJudge>& judge = runs_[side].judge;
    if (!judge) judge = start_judge(side);
    return judge->inputs_for(step);
  }

  bool take(Side side, const Step& step, const Tensors& outputs) override {
    save(name_of(side), step, outputs);
    Run& run = runs_.at(side);
    if (setup_.definition.bitwise && step.needs_logits != false) {
      std::string digest;
      for (const auto& [name, output] : outputs) {
        if (!problem().tensor(name).is_read()) digest += sha256(output);
      }
      run.digests[{step.position, step.count}] = {step, digest};
    }
    return run.attempt([&] { run.judge->take(step, outputs); });
  }

  bool settle(Side side) override {
    Run& run = runs_.at(side);
    return run.attempt([&] { run.judge->settle(); });
  }

  const Tensors* result(Side side) const override {
    const StepJudge* judge = judge_of(side);
    return judge != nullptr && judge->result ? &*judge->result : nullptr;
  }

  bool can_judge() const override {
    return transcript_ || setup_.sources.reference || has_witness();
  }

  Judgement judge() override {
    Judgement judgement;
    for (const auto& [side, run] : runs_) {
      for (const Observation& fault : run.faults) judgement.seen.emplace_back(fault).side = side;
      judgement.original_is_wrong |= side == Side::original && !run.faults.empty();
    }
    if (result(Side::candidate) != nullptr) judgement.remarks = judge_of(Side::candidate)->remarks;
    if (setup_.declared != nullptr) return judgement;
    for (const TensorSpec& spec : problem().tensors) {
      if (spec.is_written()) judgement.metrics[spec.name] = metrics_of(spec);
    }
    metrics_ = judgement.metrics;
    return judgement;
  }

  Observations bit_differences() const override {
    if (result(Side::candidate) == nullptr || !runs_.contains(Side::original)) return {};
    if (const Observations& faults = runs_.at(Side::original).faults; !faults.empty())
      return {lost_original(faults.front())};
    if (result(Side::original) == nullptr) return {};
    const auto& theirs = runs_.at(Side::original).digests;
    for (const auto& [positions, ours] : runs_.at(Side::candidate).digests) {
      if (!theirs.contains(positions) || theirs.at(positions).second == ours.second) continue;
      return {at_step(ours.first, {FindingKind::not_bitwise,
                                   "its outputs are not the original's bit for bit"})};
    }
    Observations seen;
    for (const auto& [name, ours] : *result(Side::candidate)) {
      if (problem().tensor(name).is_read() && !same_bits(ours, result(Side::original)->at(name))) {
        seen.push_back({FindingKind::not_bitwise,
                        name + " does not end as the original's, bit for bit", name});
      }
    }
    return seen;
  }

  Recheck recheck(Side side, const Step& step, const Tensors& outputs) override {
    try {
      if (runs_.at(side).judge->recheck(step, outputs)) return {};
    } catch (const Diverged& diverged) {
      return {diverged.seen};
    }
    return {{{.kind = FindingKind::nondeterministic,
              .message = "a later run is within budget but not the same as the first",
              .circumstance = Circumstance::within_budget}}};
  }

  Tensors failure_tensors(const Tensors* /*later*/) const override {
    const StepJudge* judge = judge_of(Side::candidate);
    if (judge != nullptr && judge->failure_tensors) return judge->failure_tensors();
    Tensors changing = inputs();
    std::erase_if(changing, [&](const auto& one) { return problem().tensor(one.first).constant; });
    Tensors all;
    put_group(all, "input", changing);
    return all;
  }

  void record(CaseResult& figures) const override {
    Trial::record(figures);
    const StepJudge* judge = judge_of(Side::candidate);
    const Case& one = setup_.definition;
    figures.sequence = judge != nullptr ? judge->record : SequenceRecord();
    figures.sequence->steps = std::ssize(steps_of(one, one.candidate));
  }

 private:
  struct Run {
    std::unique_ptr<StepJudge> judge;
    Observations faults;
    // For `bitwise`: a digest of the outputs, by the positions that the step covered.
    std::map<std::pair<int64_t, int64_t>, std::pair<Step, std::string>> digests;

    bool attempt(const std::function<void()>& check) {
      try {
        check();
      } catch (const Diverged& diverged) {
        faults = diverged.seen;
      }
      return faults.empty();
    }
  };

  const StepJudge* judge_of(Side side) const {
    return runs_.contains(side) ? runs_.at(side).judge.get() : nullptr;
  }

  // An original is one if it has been right on the declared values.
  bool has_witness() const {
    const Trial& declared = setup_.declared != nullptr ? *setup_.declared : *this;
    return !witness_failed_ && declared.result(Side::original) != nullptr;
  }

  std::unique_ptr<StepJudge> start_judge(Side side) {
    if (transcript_) return decoder_judge(problem(), inputs(), transcript_);
    StepTruth truth{std::bind_front(&SequenceTrial::reference_at, this)};
    if (side == Side::candidate && has_witness())
      truth.witness = std::bind_front(&SequenceTrial::witness_at, this);
    return custom_judge(setup_, std::move(truth));
  }

  // An original may fail on a probe's values, and the reference then judges alone.
  std::optional<Tensors> witness_at(const Step& step, const Tensors& state) {
    if (witness_failed_) return std::nullopt;
    try {
      Tensors outputs = setup_.sources.witness(problem(), step, state);
      save("witness", step, outputs);
      return outputs;
    } catch (const HelperFailed&) {
      if (setup_.declared == nullptr) throw;
      witness_failed_ = true;
      return std::nullopt;
    }
  }

  OutputMetrics metrics_of(const TensorSpec& spec) const {
    const std::string& name = spec.name;
    const StepJudge& ours = *judge_of(Side::candidate);
    const StepJudge* theirs = judge_of(Side::original);
    OutputMetrics metrics = ours.metrics.contains(name) ? ours.metrics.at(name) : OutputMetrics();
    if (theirs == nullptr) return metrics;
    if (theirs->metrics.contains(name))
      metrics.original_vs_fp64_sample = theirs->metrics.at(name).candidate_vs_fp64_sample;
    if (!ours.result || !theirs->result || ours.record.tokens != theirs->record.tokens ||
        metrics.candidate_vs_original)
      return metrics;
    // The sides may take different steps, so they are compared where both end. That passes, since
    // both have matched the reference at every step.
    const Standard standard(problem(), spec);
    const Tensor left = ours.result->at(name).parts();
    const Tensor right = theirs->result->at(name).parts();
    metrics.bitwise_equal = same_bits(left, right);
    metrics.candidate_vs_original =
        standard.comparison(compare(left, right, standard.closeness(), 0).total);
    return metrics;
  }

  GetTranscript transcript_;
  std::map<Side, Run> runs_;
  bool witness_failed_ = false;
};

}  // namespace

std::unique_ptr<Trial> sequence_trial(TrialSetup setup, GetTranscript transcript) {
  return std::make_unique<SequenceTrial>(std::move(setup), std::move(transcript));
}

}  // namespace kg
