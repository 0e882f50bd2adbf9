#pragma once

#include "run/validation.hpp"

namespace kg {

// The validated input sets, in memory that both sides map read-only, so that neither is favoured by
// where its pages happen to lie. A tensor that is the same in every set is stored once.
class SharedInputs {
 public:
  SharedInputs(const std::list<Trial>& trials, const std::string& device);

  size_t set_count() const { return sets_.size(); }
  int32_t buffer(size_t set, const std::string& name) const { return sets_[set].at(name); }
  const std::vector<BufferRef>& buffers() const { return buffers_; }
  int64_t bytes() const { return bytes_; }
  int fd() const { return arena_.fd(); }

  // Puts other values at a set's addresses.
  void load(size_t set, const Tensors& inputs) const;

 private:
  Arena arena_;
  int64_t bytes_ = 0;
  std::vector<BufferRef> buffers_;
  std::vector<GuardedTensor> memory_;
  std::vector<std::map<std::string, int32_t>> sets_;
};

// One side's worker, bound to a ring of frames. Frame f reads input set f % sets and writes output
// slot f % slots. The two counts share no factor, so each write to a slot changes its contents, and
// a call that is skipped leaves a wrong result.
class Ring {
 public:
  Ring(const CaseContext& context, const SideSummary& side, const SharedInputs& inputs,
       size_t slots);
  Ring(const Ring&) = delete;
  ~Ring();

  Reply bind();
  Reply sample(const SampleRequest& request);

  const std::string& role() const { return kernel_.role; }
  size_t frame_count() const { return binding_.frames.size(); }
  // The checked frame's outputs, as they were the moment that the last sample ended.
  const Tensors& snapshot() const { return snapshot_; }
  // A frame's outputs as they are now, on the CPU.
  const Tensors& outputs(size_t frame) const { return slot_outputs_[frame % slot_outputs_.size()]; }
  Worker& worker() const { return *worker_; }

 private:
  Kernels& kernels_;
  const Kernel& kernel_;
  int shared_fd_;
  Arena arena_;
  BindRequest binding_;
  Tensors snapshot_;
  std::vector<Tensors> slot_outputs_;
  std::shared_ptr<Worker> worker_;
  bool warm_ = false;
};

}  // namespace kg
