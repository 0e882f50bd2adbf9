// Serves a case's requests inside a worker: it prepares the kernel, makes single calls and timed
// samples, and releases it.
#pragma once

#include "worker/call_context.hpp"
#include "worker/host.h"

namespace kg {

// One kernel at work on one case, inside a worker.
class Session {
 public:
  Session(const kg_host& host, Device& device, BindRequest& request,
          std::span<const Descriptor> arenas);

  Reply prepare(Params params);
  Reply call(CallRequest& request);
  Reply sample(const SampleRequest& request);
  void release();

 private:
  // Calls on consecutive frames of a ring.
  struct Calls {
    int64_t ring_start = 0;
    int64_t ring_frames = 1;
    int64_t first = 0;
    int64_t count = 1;

    size_t frame(int64_t call) const { return ring_start + (first + call) % ring_frames; }
    int64_t distinct() const { return std::min(count, ring_frames); }
  };

  Reply reply_for(int status);
  void tensors_changed() const;
  int collect(size_t frame);
  void warm_tensors(const Calls& calls);
  // Times the calls, adding to `reply`, and gives the first bad status.
  int measure(const Calls& calls, MeasureOptions options, Reply& reply);

  const kg_host& host_;
  Device& device_;
  Buffers buffers_;
  CallContext context_;
  std::vector<std::string> never_given_;  // of the watched params
  size_t stack_offset_;
  void* state_ = nullptr;
  bool prepared_ = false;
  bool called_ = false;
  std::vector<size_t> uncollected_;  // frames of the current sample
};

}  // namespace kg
