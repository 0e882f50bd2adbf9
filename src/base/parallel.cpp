#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

namespace kg {
namespace {

int64_t container_cores() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : CPU_SETSIZE;
}

cpu_set_t current_affinity() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

// Read at start-up, since the main thread is pinned while kernels are timed.
const cpu_set_t initial_affinity = current_affinity();

class Pool {
 public:
  Pool() {
    for (int i = 1; i < available_cores(); ++i) threads_.emplace_back([this] { serve(); });
  }
  ~Pool() {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    wake_.notify_all();
    for (auto& thread : threads_) thread.join();
  }

  // Runs `job` here and on every thread that wakes before it ends here.
  void share(const std::function<void()>& job) {
    {
      const std::lock_guard lock(mutex_);
      job_ = &job;
      ++generation_;
    }
    wake_.notify_all();
    job();
    std::unique_lock lock(mutex_);
    job_ = nullptr;
    idle_.wait(lock, [&] { return running_ == 0; });
  }

 private:
  void serve() {
    sched_setaffinity(0, sizeof initial_affinity, &initial_affinity);
    uint64_t seen = 0;
    std::unique_lock lock(mutex_);
    for (;;) {
      wake_.wait(lock, [&] { return closing_ || (job_ != nullptr && generation_ != seen); });
      if (closing_) return;
      seen = generation_;
      const auto* job = job_;
      ++running_;
      lock.unlock();
      (*job)();
      lock.lock();
      if (--running_ == 0) idle_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable idle_;
  const std::function<void()>* job_ = nullptr;
  uint64_t generation_ = 0;
  int running_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace

int available_cores() {
  static const auto cores = std::clamp<int64_t>(CPU_COUNT(&initial_affinity), 1, container_cores());
  return static_cast<int>(cores);
}

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  static std::atomic<bool> pool_busy = false;  // a nested loop runs where it is
  if (count <= grain || pool_busy.exchange(true)) {
    for (int64_t at = 0; at < count; at += grain) body(at, std::min(count, at + grain));
    return;
  }
  static Pool pool;
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  pool.share([&] {
    try {
      for (int64_t at = 0; !failed && (at = next.fetch_add(grain)) < count;) {
        body(at, std::min(count, at + grain));
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  pool_busy = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kg
