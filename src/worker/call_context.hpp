// Implements the worker's side of kernel.h: the callbacks by which a kernel gets its tensors,
// params and workspace.
#pragma once

#include <mutex>

#include "abi/kernelgate/kernel.h"
#include "worker/buffers.hpp"
#include "worker/workspace.hpp"

namespace kg {

// What stands behind a kg_call. The callbacks reach the one that was entered last directly,
// so they also work on a kernel's own copy of the kg_call.
class CallContext {
 public:
  CallContext(Device& device, const Buffers& buffers, std::vector<FrameRef> frames, int32_t threads,
              bool is_exact);
  CallContext(const CallContext&) = delete;
  ~CallContext();

  void set_params(Params params) { params_ = std::move(params); }
  void set_state(void* state);

  const FrameRef& frame(size_t index) const { return frames_[index].ref; }
  // Makes it the frame whose tensors the kernel sees.
  const kg_call* enter(size_t index) {
    active_ = this;
    current_ = &frames_[index];
    workspace.start_call();
    return &current_->call;
  }

  // What the kernel has told us.
  std::string message;
  std::map<std::string, std::string> notes;
  bool takes_notes = true;
  std::vector<std::string> unread;  // loses each param that the kernel looks up off the clock
  size_t refused_bytes = 0;         // of a workspace that could not be had

  Workspace workspace;

  static const char* description();
  // "asked for the tensor "y", which ...", or empty. Safe in a signal handler.
  static std::string_view missing_tensors() {
    return active_ != nullptr ? active_->missing_text_ : std::string_view();
  }

 private:
  struct Frame {
    FrameRef ref;
    std::vector<kg_tensor> tensors;
    kg_call call;
  };

  static const kg_tensor* find_tensor(const kg_call*, const char* name);
  void note_missing(std::string_view name);
  static double find_number(const kg_call*, const char* name, double fallback);
  static const char* find_text(const kg_call*, const char* name, const char* fallback);
  static Params::const_iterator look_up(std::string_view name);
  static void* take_workspace(const kg_call*, size_t bytes);
  static void take_note(const kg_call*, const char* key, const char* json);
  static int take_failure(const kg_call*, const char* message);

  static inline CallContext* active_ = nullptr;

  std::vector<Frame> frames_;
  Frame* current_ = nullptr;
  Params params_;
  std::string description_;
  std::vector<std::string> missing_;  // quoted
  std::string missing_text_;
  std::mutex mutex_;  // a kernel's threads may call back at once
};

}  // namespace kg
