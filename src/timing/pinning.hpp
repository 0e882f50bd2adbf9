#pragma once

#include <sched.h>

#include <vector>

#include "worker/worker.hpp"

namespace kg {

// Keeps this thread and the workers on the same few cores while it lives, so that both sides meet
// the same caches and the same neighbours.
class Pinning {
 public:
  Pinning(std::vector<const Worker*> workers, int cores);
  Pinning(const Pinning&) = delete;
  ~Pinning();

 private:
  void apply(const cpu_set_t& cores) const;

  std::vector<const Worker*> workers_;
  cpu_set_t allowed_{};
  bool pinned_ = false;
};

}  // namespace kg
