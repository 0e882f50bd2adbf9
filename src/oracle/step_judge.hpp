// Judges a sequence one step at a time, so that a failure names the first step, layer and position
// that went wrong.
#pragma once

#include "ops/decoder/transcript.hpp"
#include "oracle/trial.hpp"

namespace kg {

// A step went wrong, which ends the run.
struct Diverged {
  Diverged(const Step& step, Observation fault, std::optional<int64_t> position = {},
           std::optional<int64_t> layer = {})
      : seen{at_step(step, std::move(fault), position, layer)} {}

  Observations seen;  // the first names the place; any others are in the step's other tensors
};

// Feeds one side of a sequence one set of values, and judges what it makes of them. The methods are
// those of Trial, and throw Diverged.
class StepJudge {
 public:
  virtual ~StepJudge() = default;

  virtual const Tensors& inputs_for(const Step& step) = 0;
  virtual void take(const Step& step, const Tensors& outputs) = 0;
  virtual void settle() {}
  // False for outputs that are right but not the same.
  virtual bool recheck(const Step& step, const Tensors& outputs) = 0;

  std::optional<Tensors> result;
  std::map<std::string, OutputMetrics> metrics;  // the worst figures over the steps
  Observations remarks;                          // whatever it has seen that is no fault
  SequenceRecord record;
  std::function<Tensors()> failure_tensors;  // of the step that has diverged, if it can tell
};

// What a step gives from a state, according to others than the side.
struct StepTruth {
  std::function<Reference(const Step&, const Tensors& state)> reference;
  // It may be empty, or give nothing.
  std::function<std::optional<Tensors>(const Step&, const Tensors& state)> witness;
};

// Judges each step as a case of its own. The setup must outlive it.
std::unique_ptr<StepJudge> custom_judge(const TrialSetup& setup, StepTruth truth);

// It asks for the transcript only once it has something to judge.
using GetTranscript = std::function<std::shared_ptr<Transcript>()>;
std::unique_ptr<StepJudge> decoder_judge(const Problem& problem, Tensors inputs,
                                         GetTranscript transcript);

}  // namespace kg
