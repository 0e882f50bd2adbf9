#include "timing/pinning.hpp"

namespace kg {

Pinning::Pinning(Threads threads, int cores) : threads_(std::move(threads)) {
  if (::sched_getaffinity(0, sizeof allowed_, &allowed_) != 0 || cores >= CPU_COUNT(&allowed_))
    return;
  // Starting from where the scheduler put us keeps two runs on one machine apart.
  cpu_set_t chosen{};
  for (int core = std::max(::sched_getcpu(), 0); CPU_COUNT(&chosen) < cores;
       core = (core + 1) % CPU_SETSIZE) {
    if (CPU_ISSET(core, &allowed_)) CPU_SET(core, &chosen);
  }
  apply(chosen);
  pinned_ = true;
}

Pinning::~Pinning() {
  if (pinned_) apply(allowed_);
}

void Pinning::apply(const cpu_set_t& cores) const {
  ::sched_setaffinity(0, sizeof cores, &cores);
  for (const pid_t thread : threads_()) ::sched_setaffinity(thread, sizeof cores, &cores);
}

}  // namespace kg
