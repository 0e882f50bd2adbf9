// Starts a worker process and sends it requests, under limits of time and memory. Kernels run only
// there, so that a crash or a hang becomes a finding.
#pragma once

#include <chrono>
#include <functional>

#include "base/process_group.hpp"
#include "worker/channel.hpp"
#include "worker/kernel_output.hpp"
#include "worker/loadable.hpp"
#include "worker/post_mortem.hpp"

namespace kg {

struct Limits {
  double seconds = 0;
  int64_t memory_bytes = 0;  // the worker's private memory, beyond what it held when it was loaded
};

// What a worker has loaded, or looked for, while it served one request.
struct LoadedFiles {
  std::vector<std::string> names;
  bool some_are_unknown = false;
  bool at_start = false;  // with the kernel, rather than by a call
  std::chrono::system_clock::time_point since;
};

using OnLoaded = std::function<void(const LoadedFiles&)>;

Process process_for(const Loadable& loadable);

// The driver's handle on a worker process, which ends with it.
class Worker {
 public:
  explicit Worker(const Loadable& loadable);
  Worker(const Worker&) = delete;
  ~Worker() { kill(); }

  // The next requests are for the kernel in this role.
  Worker& address(const std::string& role) {
    role_ = role;
    return *this;
  }
  // For that kernel.
  void on_loaded(OnLoaded callback) { on_loaded_[role_] = std::move(callback); }

  // A crash, an exit, a hang or too much memory comes back as a spoiled reply. What the kernel
  // prints goes to our standard error.
  Reply request(Request request, const Limits& limits, std::span<const int> arenas = {});

  // The same in two parts, so that two workers can work at once.
  void send(Request request, std::span<const int> arenas = {});
  Reply receive(const Limits& limits);

  bool is_alive() const { return group_.has_value(); }
  // A wrapper first gets a moment to finish its report.
  void kill();
  // Stops all its threads until the next request.
  void pause();
  void resume();
  std::vector<pid_t> threads() const;
  // What the kernel prints is then only quoted when it dies.
  void mute() { output_.mute(); }
  // As it last told.
  const ProcessState& state() const { return state_; }

  std::string case_id;  // with the role, it labels what the kernel prints

 private:
  Worker(const Loadable& loadable, std::pair<Descriptor, Descriptor> sockets);
  Reply await_reply(const Limits& limits);
  pid_t busy_thread() const;
  void await_end(double most_seconds);
  // Ends it first.
  Remains remains();

  bool is_wrapped_;
  std::string role_;
  std::map<std::string, OnLoaded> on_loaded_;
  Channel channel_;
  KernelOutput output_;
  Descriptor last_words_;
  ProcFile statm_;
  std::optional<ProcessGroup> group_{std::in_place};
  pid_t pid_ = 0;
  bool is_loading_ = false;
  std::chrono::system_clock::time_point asked_at_;
  ProcessState state_;
  bool paused_ = false;
  int64_t memory_when_loaded_ = 0;
};

}  // namespace kg
