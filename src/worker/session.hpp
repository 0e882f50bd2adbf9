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
  Reply reply_for(int status);
  void tensors_changed() const;
  int collect(size_t frame);
  // Times calls on consecutive frames, adding to `reply`, and gives the first bad status.
  int measure(size_t first, int64_t calls, MeasureOptions options, Reply& reply);

  const kg_host& host_;
  Device& device_;
  Buffers buffers_;
  CallContext context_;
  std::vector<std::string> never_given_;  // of the watched params
  void* state_ = nullptr;
  bool prepared_ = false;
  bool called_ = false;
  std::vector<size_t> uncollected_;  // frames of the current sample
};

}  // namespace kg
