#pragma once

#include "exec/kernels.hpp"

namespace kg {

// The bytes that a call finds in its outputs and in its workspace.
struct Surroundings {
  uint8_t poison = 0xFF;  // NaN in every floating type
  uint8_t dirt = 0xFF;
  bool late_inputs = false;  // they become valid only in stream order; needs Side::watch_streams
};

// Large and finite in every floating type.
constexpr uint8_t finite_poison = 0x5B;

struct CallResult {
  bool returned = false;  // with success, so that `outputs` is set
  bool unsupported = false;
  std::vector<Finding> faults;  // why it did not return, or what it damaged
  Tensors outputs;              // views, valid until the next call

  bool is_clean() const { return returned && faults.empty(); }
};

Finding fault_from(const Reply& reply);
std::string role_name(Role role);

// One kernel at work on one case, with private, guarded copies of the tensors.
class Side {
 public:
  Side(Kernels& kernels, const Kernel& kernel, std::vector<TensorSpec> tensors, Params params);
  Side(const Side&) = delete;
  ~Side();

  // Inputs that are the same tensors as in the last call are not copied again.
  CallResult call(const Tensors& inputs, Surroundings surroundings = {});
  // The next call prepares the kernel again, with these, at the same addresses.
  void set_params(Params params);
  // From now on, work outside the call's stream is a fault. The first call after prepare is exempt,
  // since it may compile and autotune.
  void watch_streams() { watches_streams_ = true; }
  // Ends the case. Gives the fault if the kernel's release had one.
  std::optional<Finding> release();
  // Ends a worker that may still be running the kernel; the next call starts another.
  void abandon_worker() const;

  const Kernel& kernel() const { return kernel_; }
  const Params& params() const { return params_; }
  const SideRecord& record() const { return record_; }
  double total_seconds() const { return total_seconds_; }
  bool used_threads() const { return used_threads_; }
  bool has_other_threads() const { return worker_ && worker_->threads().size() > 1; }

 private:
  struct Slot {
    const TensorSpec* spec;
    GuardedTensor memory;
    bool may_change;  // the kernel is allowed to write to it
    Tensor loaded;    // what it holds now, if that is known
  };

  void lay_out();
  Reply prepare();
  void load(const Tensors& inputs);
  CallRequest request_for(const Surroundings& surroundings) const;
  void inspect(const Reply& reply, CallResult& result);
  void account(const Reply& reply);

  Kernels& kernels_;
  const Kernel& kernel_;
  std::vector<TensorSpec> tensors_;
  Params params_;
  Arena& arena_;
  BindRequest binding_;
  std::vector<Slot> slots_;
  std::shared_ptr<Worker> worker_;
  bool prepared_ = false;
  bool warm_ = false;  // it has been called since it was prepared
  bool watches_streams_ = false;
  SideRecord record_;
  double total_seconds_ = 0;
  bool used_threads_ = false;
};

// Whether the kernel writes to this input's memory, as `inout`, `clobbered` or through an alias.
bool is_overwritten(const TensorSpec& input, std::span<const TensorSpec> tensors);

// Slack around tensors on a device that has no guard pages.
int64_t margin_for(const std::string& device);

}  // namespace kg
