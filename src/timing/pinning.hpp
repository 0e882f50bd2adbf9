// Sets the processor affinity for the length of one placement, and restores it afterwards.
#pragma once

#include <sched.h>

#include <functional>
#include <vector>

namespace kg {

// Keeps this thread and the workers on the same few cores while it lives, so that both sides meet
// the same caches and the same neighbours.
class Pinning {
 public:
  using Threads = std::function<std::vector<pid_t>()>;

  Pinning(Threads threads, int cores);
  Pinning(const Pinning&) = delete;
  ~Pinning();

 private:
  void apply(const cpu_set_t& cores) const;

  Threads threads_;
  cpu_set_t allowed_{};
  bool pinned_ = false;
};

}  // namespace kg
