// Defines how the timing loop gets one sample from a side, so that one loop serves both plain cases
// and sequences.
#pragma once

#include "base/random.hpp"
#include "check/check.hpp"

namespace kg {

// A timed call went wrong, so no time from this case can be believed.
struct TimedFault {
  Observation seen;
};

// A kernel need not work without its gradients, so this is no fault.
struct NoForwardAlone {
  std::string why;
};

// Takes checked samples from the two sides. Its methods throw TimedFault.
class Sampler {
 public:
  struct Sample {
    std::vector<double> ms;  // a call's; or each stage's and then their total
    bool throttled = false;
    bool unheld = false;  // see Measurement
  };

  // `timing` gives the clock and the cache, and has an original if that is timed too.
  Sampler(const CaseContext& context, const Examination& exam, const Timing& timing, Random& random)
      : context_(context), exam_(exam), timing_(timing), random_(random) {}
  virtual ~Sampler() = default;

  // Whether a sample can hold several calls.
  virtual bool batches_calls() const { return false; }
  virtual void start_pair(int64_t /*calls*/) {}
  virtual Sample take(Side side) = 0;
  // After take(): the same calls without their gradients. Throws NoForwardAlone.
  virtual Sample take_forward(Side /*side*/) { throw NoForwardAlone(); }
  // One unchecked call or run, on other values. With `again`, they are those of the side's last
  // call, and it is not told that they have been written.
  virtual Sample take_on(Side side, Trial& values, bool again) = 0;
  // After take_on(), so that spot_check() knows the candidate's result if it comes back.
  virtual void remember_result() {}
  // After take_on() for each side: judges some of those pairs, since the truth is costly.
  virtual void spot_check(Trial& /*values*/) {}
  // A judged call or run, on values that neither side has met.
  virtual void check_on(Trial& values) = 0;
  // Looks for results that the candidate keeps by address.
  virtual void audit_addresses() {}

  virtual std::vector<pid_t> threads(Side side) const = 0;
  // Ends its worker, so that the next placement has a fresh one.
  virtual void retire(Side side) = 0;
  // Prepares both sides again there, and makes their first calls.
  virtual void move_to(Placement placement) = 0;

  std::vector<Side> sides() const {
    return timing_.original ? std::vector{Side::candidate, Side::original}
                            : std::vector{Side::candidate};
  }

 protected:
  [[noreturn]] static void fail(Side side, Observation seen);
  // Whoever asks for memory first gets other pages than the second, so chance must decide.
  std::vector<Side> shuffled_sides();
  // A wrong original's timed calls are not checked.
  bool is_checked(Side side) const {
    return side == Side::candidate || exam_.evidence.original_is_right;
  }
  // Fails if it is wrong, and otherwise notes that a right result has varied.
  void weigh(Side side, const Recheck& found) const;
  // Where the candidate alone is wrong on `values`, once `give_result` has given each side's.
  Observations faults_on(Trial& values, const std::function<void(Side)>& give_result) const;

  const CaseContext& context_;
  const Examination& exam_;
  const Timing& timing_;
  Random& random_;
};

// Many calls in a worker, on a ring of frames. The case's executors must have been released.
std::unique_ptr<Sampler> ring_sampler(const CaseContext& context, const Examination& exam,
                                      const Timing& timing, Random& random);
// Whole runs of a sequence, by the case's executors.
std::unique_ptr<Sampler> step_sampler(const CaseContext& context, const Examination& exam,
                                      const Timing& timing, Random& random);

}  // namespace kg
