#pragma once

#include "run/sequence/player.hpp"
#include "run/tape.hpp"

namespace kg {

// Feeds one side one set of values, and judges what it makes of them. Checks throw Diverged.
class Examiner {
 public:
  virtual ~Examiner() = default;

  // With the state that a run starts from.
  virtual const Tensors& inputs_for(const Step& step) = 0;
  // After each step of the first run. A verdict may wait for later steps, but not past settle().
  virtual void examine(const Step& step, const Tensors& outputs) = 0;
  virtual void settle() {}
  // After each step of a later run, which should repeat the first. The state is up to date only at
  // the end of a stage. Returns false for outputs that are right but not the same.
  virtual bool recheck(const Step& step, const Tensors& outputs) = 0;

  // The last step's outputs and state, once they have been examined.
  const std::optional<Tensors>& result() const { return result_; }
  // The worst figures over the steps.
  const std::map<std::string, OutputMetrics>& metrics() const { return metrics_; }
  const std::vector<Finding>& warnings() const { return warnings_; }
  const SequenceRecord& record() const { return record_; }

 protected:
  std::optional<Tensors> result_;
  std::map<std::string, OutputMetrics> metrics_;
  std::vector<Finding> warnings_;
  SequenceRecord record_;
};

// Makes the examiners of one case.
class Script {
 public:
  virtual ~Script() = default;

  // Variation 0 has the declared values, and each other one new values of the same kind. `witness`
  // is an original that is right, which the examiner may run.
  virtual std::unique_ptr<Examiner> examiner(uint64_t variation, Player* witness) = 0;
  // Whether there are other values, and whether judging a run on them is cheap enough for a probe.
  virtual bool has_variations() const = 0;
  virtual bool affords_probe() const = 0;
  virtual bool has_reference() const = 0;
};

// The inputs are the declared ones. The context and the problem must outlive the script. `tape`, if
// not null, gets what the reference and the witness give on those inputs.
std::unique_ptr<Script> custom_script(const CaseContext& context, const Problem& problem,
                                      Tensors inputs, Tape* tape);

// What a step gives from a state, according to others than the side. Either may be empty.
struct StepSources {
  std::function<Tensors(const Step&, const Tensors& state, const Cut&)> reference;
  std::function<Tensors(const Step&, const Tensors& state)> witness;
};

std::unique_ptr<Examiner> custom_examiner(const Case& one, const Problem& problem, Tensors start,
                                          uint64_t seed, StepSources sources);

// The three kinds of run. Each starts from the examiner's state, and throws Diverged.
struct Replay {
  std::vector<double> stage_seconds;
  bool same = true;  // as the first run, bit for bit
  bool throttled = false;
};
void examine_run(Player& player, Examiner& examiner,
                 const std::function<void(const Step&)>& on_outputs);
Replay checked_run(Player& player, Examiner& examiner, const StepSetting& setting);
Replay unchecked_run(Player& player, Examiner& examiner, const StepSetting& setting);

// The finding for a later run that was right but not the same.
Finding varying_result(const Case& one);

}  // namespace kg
