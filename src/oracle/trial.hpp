// Defines what the checks and timing see of one set of input values. They hand it each side's
// outputs, and it says what is wrong with them.
#pragma once

#include "oracle/screening.hpp"
#include "oracle/sources.hpp"
#include "tensor/digests.hpp"

namespace kg {

class Trial;

// What a trial has from its oracle, which outlives it.
struct TrialSetup {
  const Case& definition;
  TruthSources& sources;
  Problem problem;
  Tensors inputs;
  uint64_t seed = 0;
  const Trial* declared = nullptr;  // null for the declared values themselves
  SavedCase* saving = nullptr;      // gets what kernels give on these values, if it is not null
  // For a report of another version of the method: judge only the rows that its outputs name.
  const CaseResult* scored_otherwise = nullptr;
  bool carries_tolerances = false;  // the values are unlike those that they were written for
  std::optional<Scope> generic;     // for a generic probe, the elements to judge
  // A generic probe whose values are no larger than the declared ones, so that a mismatch needs no
  // witness.
  bool is_within_range = false;

  bool is_probe() const { return carries_tolerances || generic; }
};

// A later run of a step, held against the first.
struct Recheck {
  // What is wrong; or one observation that it is within budget but not the same; or nothing.
  Observations seen;
  Tensors outputs;  // a copy of what was judged, if that was a whole run

  bool is_wrong() const {
    return !seen.empty() && seen.front().circumstance != Circumstance::within_budget;
  }
};

// One set of values, with the truth for it and what each side has made of it.
class Trial {
 public:
  explicit Trial(TrialSetup setup);
  Trial(const Trial&) = delete;  // its judges refer to its problem
  virtual ~Trial() = default;

  const Problem& problem() const { return setup_.problem; }
  const Tensors& inputs() const { return setup_.inputs; }
  // The same as probes and the truth see them.
  const Problem& logical() const { return logical_; }
  const Tensors& logical_inputs() const { return logical_inputs_; }
  // With the state that a run starts from.
  virtual const Tensors& inputs_for(Side /*side*/, const Step& /*step*/) { return inputs(); }

  // After each step of a side's first run. False once it has gone wrong, which ends the run.
  virtual bool take(Side side, const Step& step, const Tensors& outputs) = 0;
  // A verdict may wait for later steps, but not past this. False if the side has gone wrong.
  virtual bool settle(Side /*side*/) { return true; }
  // The last step's outputs and state; null unless its first run got there.
  virtual const Tensors* result(Side side) const = 0;

  // For a generic probe: whether the op is defined on its values; whether the witnesses have failed
  // on them; and the faults of the candidate's call, less those that this excuses.
  virtual bool is_in_domain() { return true; }
  virtual bool is_dropped() const { return false; }
  virtual void screen(Observations& /*faults*/) {}

  // Whether there is anything to hold the candidate against.
  virtual bool can_judge() const = 0;
  // Whether a run of the original could show a fault where the truth alone shows none.
  virtual bool needs_original() const { return false; }
  // Of the first runs so far.
  virtual Judgement judge() = 0;
  bool is_judged() const { return !metrics_.empty(); }
  // Where the two sides' first runs are not the same, bit for bit.
  virtual Observations bit_differences() const = 0;
  // For the end of a message, if the candidate errs in a way that a case can allow.
  virtual std::string advice() const { return ""; }

  // After each step of a later run. Its state is up to date only at the end of a stage.
  virtual Recheck recheck(Side side, const Step& step, const Tensors& outputs) = 0;

  // What --save keeps of a failure. `later` are the candidate's outputs, if not its first.
  virtual Tensors failure_tensors(const Tensors* later) const = 0;

  // Begins on the digests of what it has so far, which must be a plain case's.
  void start_digests();
  void wait_for_digests() const { digests_.wait(); }
  // Adds its tensors' digests and figures to a result.
  virtual void record(CaseResult& figures) const;

 protected:
  // The op's own, or else the reference kernel's, which the case may lack.
  Reference reference_at(const Step& step, const Tensors& inputs) const;
  // The same from logical inputs, and with no rule for NaN. In any role but "reference", a failure
  // leaves it undefined.
  Reference values_at(const Step& step, const Tensors& inputs, const std::string& role) const;
  void save(const std::string& role, const Step& step, const Tensors& results,
            const Cut& cut = {}) const;

  TrialSetup setup_;
  Problem logical_;
  std::map<std::string, OutputMetrics> metrics_;  // as last judged
  Digests digests_;

 private:
  Tensors to_logical(const Tensors& inputs) const;

  Tensors logical_inputs_;
};

// One call under the names that --save gives, with the judge's truth and budgets if they can be
// had. Either side's outputs may be null. `judged_original` is as the judge has seen them.
Tensors call_tensors(const Tensors& inputs, const Tensors* candidate, const Tensors* original,
                     const Judge& judge, const Tensors* judged_original);

// Sets a result's `inputs`, unless it has them, and `outputs`. Either side's may be null.
void record_tensors(CaseResult& result, const Problem& problem, const Tensors& inputs,
                    const Tensors* candidate, const Tensors* original,
                    const std::map<std::string, OutputMetrics>& metrics,
                    const Digests& digests = {});

}  // namespace kg
