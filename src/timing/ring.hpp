#pragma once

#include "exec/lease.hpp"
#include "exec/shared_inputs.hpp"

namespace kg {

// One side's worker, bound to a ring of frames. Frame f reads input set f % sets and writes output
// slot f % slots. The two counts share no factor, so each write to a slot changes its contents, and
// a call that is skipped leaves a wrong result.
class Ring {
 public:
  Ring(const CaseContext& context, Side side, const SharedInputs& inputs, size_t sets,
       size_t slots);
  Ring(const Ring&) = delete;

  Reply bind();
  Reply sample(const SampleRequest& request);

  // The checked frame's outputs, as they were the moment that the last sample ended.
  const Tensors& snapshot() const { return snapshot_; }
  // A frame's outputs as they are now, on the CPU.
  const Tensors& outputs(size_t frame) const { return slot_outputs_[frame % slot_outputs_.size()]; }
  Worker& worker() const { return lease_->worker(); }

 private:
  Kernels& kernels_;
  const Kernel& kernel_;
  int shared_fd_;
  Arena arena_;
  BindRequest binding_;
  Tensors snapshot_;
  std::vector<Tensors> slot_outputs_;
  std::string case_id_;
  std::optional<Lease> lease_;
  bool warm_ = false;
};

}  // namespace kg
