// Implements the Executor that really runs a kernel. It poisons the outputs before each call, and
// checks the inputs and canaries after it.
#pragma once

#include <set>

#include "exec/executor.hpp"
#include "exec/lease.hpp"
#include "exec/shared_inputs.hpp"

namespace kg {

// A kernel in its worker, with private, guarded copies of the tensors.
class LiveExecutor final : public Executor {
 public:
  // The tensors that `shared` holds are not private. It may be null.
  LiveExecutor(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> tensors,
               Params params, std::vector<Step> steps = {Step()}, SharedInputs* shared = nullptr);
  ~LiveExecutor() override;

  // Inputs that are the same tensors as in the last call are not copied again.
  CallResult call(const Step& step, const Tensors& inputs, const CallSetting& setting) override;
  void override_params(const Params& params) override;
  void retire() override;
  void move_to(Placement placement) override;
  Observations release() override;
  void start_release() override {
    if (lease_) lease_->start_ending();
  }
  std::vector<pid_t> threads() const override;
  std::shared_ptr<const Recording> recording() const override { return recording_; }
  bool can_guard_allocations() const override {
    return kernel_.framework == "torch" || kernel_.framework == "numpy";
  }

  // Before the first call: the record is to list those of these that it never reads.
  void watch_params(const Params& own);

  std::string case_id;
  bool counts_leaks = false;  // it will run often enough to tell a leak from setting up
  // Work outside the call's stream is a fault. The first call after prepare is exempt, since it may
  // compile and autotune.
  bool watches_streams = false;
  // Rewrites the result of each call.
  std::function<void(const Step&, const Tensors& inputs, CallResult&)> afterwards;

 private:
  struct Slot {
    const TensorSpec* spec;
    int32_t buffer;
    GuardedTensor memory;
    bool may_change;  // the kernel is allowed to write to it
    Tensor loaded;    // what it holds now, if that is known
  };

  bool has_worker() const { return lease_ && lease_->is_alive(); }
  void lay_out();
  void end_lease();
  Reply prepare(const Step& step);
  void load(const Tensors& inputs, bool with_state);
  CallRequest request_for(const Step& step, const CallSetting& setting, bool with_state) const;
  void record(const Step& step, const CallRequest& request);
  void account(const Reply& reply, bool measures_peak);
  void inspect(const Reply& reply, CallResult& result);

  Kernels& kernels_;
  const Kernel& kernel_;
  std::vector<TensorSpec> tensors_;
  Params declared_params_;
  Params params_;
  SharedInputs* shared_;
  Arena& arena_;
  Placement placement_;
  BindRequest binding_;
  std::vector<Slot> slots_;
  Tensors outputs_;
  std::optional<Lease> lease_;
  std::shared_ptr<Recording> recording_;
  Observations on_release_;  // of the leases so far
  bool prepared_ = false;
  bool has_run_once_ = false;
  std::set<std::pair<size_t, int64_t>> met_;  // stages and counts, since it was prepared
};

}  // namespace kg
