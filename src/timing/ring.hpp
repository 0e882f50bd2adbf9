// Sets up the buffers that timed calls rotate through, so that a worker can make many calls in one
// sample and still have them checked.
#pragma once

#include "exec/lease.hpp"
#include "exec/shared_inputs.hpp"

namespace kg {

// One side's worker, bound to a ring of frames. Frame f reads input set f % sets and writes output
// slot f % slots. The two counts share no factor, so each write to a slot changes its contents, and
// a call that is skipped leaves a wrong result. A second ring follows if the case has gradients:
// the same frames without those.
class Ring {
 public:
  // The other side may use `outputs` too, since a sample starts by poisoning what it will write.
  // No kernel sees `snapshots`, so one placement can leave them to the next.
  Ring(const CaseContext& context, Side side, const SharedInputs& inputs, Arena& outputs,
       Arena& snapshots, size_t sets, size_t slots, Placement placement);
  Ring(const Ring&) = delete;

  Reply bind();
  Reply sample(SampleRequest request, bool forward_only);

  // The checked frame's outputs, as they were the moment that the last sample ended.
  const Tensors& snapshot() const { return snapshot_; }
  // Where that frame's call wrote beside an output, whose surroundings had this poison too.
  std::optional<Observation> stray_write(uint8_t poison) const;
  // A frame's outputs as they are now, on the CPU.
  const Tensors& outputs(size_t frame) const { return slot_outputs_[frame % slot_outputs_.size()]; }
  Worker& worker() const { return lease_.worker(); }

 private:
  void add_forward_frames(const std::vector<TensorSpec>& tensors);

  Kernels& kernels_;
  Placement placement_;
  int64_t frames_;
  std::array<int, 3> arenas_{};  // descriptors
  BindRequest binding_;
  const Arena& snapshots_;
  Tensors snapshot_;
  std::map<int32_t, const TensorSpec*> snapshot_owners_;  // by buffer
  std::vector<Tensors> slot_outputs_;
  Lease lease_;
  std::array<bool, 2> warm_{};  // of each ring
};

}  // namespace kg
