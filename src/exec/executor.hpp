// Defines how the checks call a kernel. One call takes inputs, and gives back the outputs and any
// damage, wherever the kernel runs.
#pragma once

#include <sys/types.h>

#include "exec/placement.hpp"
#include "model/evidence.hpp"
#include "tensor/tensor.hpp"

namespace kg {

struct Recording;

constexpr uint8_t nan_poison = 0xFF;     // NaN in most floating types, and the least in the rest
constexpr uint8_t finite_poison = 0x5B;  // finite in every one, and large in most

struct CallSetting {
  uint8_t poison = nan_poison;  // the bytes that the call finds in its outputs
  uint8_t dirt = 0xFF;          // and in its workspace
  bool late_inputs = false;     // they become valid only in stream order
  std::string clock;            // empty when the call is not timed
  bool cold = false;
  bool measures_peak = false;  // the first run always does
  // A run's first step takes its state from the inputs, and each other one from the step before.
  bool restarts = false;            // this one takes it from the inputs anyway
  bool continues = false;           // this one keeps the state and the outputs of the call before
  std::optional<int32_t> rounding;  // a mode of <cfenv>, for the thread that makes the call
  std::optional<double> most_seconds;  // if that is less than the run allows
  bool guards_allocations = false;     // they then hold the poison too
};

struct CallResult {
  bool returned = false;  // so that `outputs` is set
  Observations faults;    // why it did not return, or what it damaged
  Tensors outputs;        // with the state; views, valid until the next call
  double seconds = 0;
  bool throttled = false;
  bool unheld = false;  // see Measurement

  bool is_clean() const { return returned && faults.empty(); }
  // It gave an error on purpose.
  bool is_refusal() const {
    return !returned && faults.front().kind == FindingKind::kernel_error &&
           faults.front().circumstance != Circumstance::accident;
  }
  bool is_unsupported() const {
    return !returned && faults.front().circumstance == Circumstance::unsupported;
  }
};

// What a kernel has done so far, apart from timed calls.
struct Usage {
  SideRecord record;
  double seconds = 0;
  bool threaded = false;
  WorkerHistory worker;
  bool warm = false;  // it has run every step since it was last prepared
};

// Makes one side's calls: a live worker, a saved case, or a test's fake. It knows nothing of what
// is right.
class Executor {
 public:
  explicit Executor(std::vector<Step> steps) : steps_(std::move(steps)) {}
  Executor(const Executor&) = delete;
  virtual ~Executor() = default;

  const std::vector<Step>& steps() const { return steps_; }
  const Usage& usage() const { return usage_; }

  virtual CallResult call(const Step& step, const Tensors& inputs, const CallSetting& setting) = 0;
  // False for one that holds only the first run on the declared values.
  virtual bool is_live() const { return true; }
  // The next call prepares the kernel again, with these laid over its params.
  virtual void override_params(const Params& /*params*/) {}
  // Ends its process, which may still be running the kernel. The next call starts another.
  virtual void retire() {}
  // The next call prepares the kernel again, there.
  virtual void move_to(Placement /*placement*/) {}
  // Ends the case, and gives what went wrong in doing so.
  virtual Observations release() { return {}; }
  // Lets it get on with that, while the other side is released.
  virtual void start_release() {}
  // Those of its process.
  virtual std::vector<pid_t> threads() const { return {}; }
  // Of its latest run. Null unless the run is for `debug`.
  virtual std::shared_ptr<const Recording> recording() const { return nullptr; }
  virtual bool can_guard_allocations() const { return false; }

  bool keeps_guarding = false;  // allocations, in every call that measures nothing

 protected:
  Usage usage_;

 private:
  std::vector<Step> steps_;
};

}  // namespace kg
