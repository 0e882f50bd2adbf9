#include "kernels/support/threads.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace kg::kernels {
namespace {

class Crew {
 public:
  void run(int64_t count, int helpers, const std::function<void(int64_t)>& task) {
    const std::lock_guard one_caller(caller_);
    std::unique_lock lock(mutex_);
    while (std::ssize(helpers_) < helpers) {
      helpers_.emplace_back([this](const std::stop_token& stop) { help(stop); });
    }
    task_ = &task;
    next_ = 0;
    count_ = unfinished_ = count;
    vacancies_ = helpers;
    for (int i = 0; i < helpers; ++i) hiring_.notify_one();
    work(lock);
    vacancies_ = 0;
    finished_.wait(lock, [&] { return unfinished_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void help(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (hiring_.wait(lock, stop, [&] { return vacancies_ > 0; })) {
      --vacancies_;
      work(lock);
    }
  }

  void work(std::unique_lock<std::mutex>& lock) {
    while (next_ < count_) {
      const int64_t index = next_++;
      lock.unlock();
      std::exception_ptr thrown;
      try {
        (*task_)(index);
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      if (!failure_) failure_ = thrown;
      if (--unfinished_ == 0) finished_.notify_one();
    }
  }

  std::mutex caller_;
  std::mutex mutex_;
  std::condition_variable_any hiring_;
  std::condition_variable finished_;
  const std::function<void(int64_t)>* task_ = nullptr;
  int64_t next_ = 0;
  int64_t count_ = 0;
  int64_t unfinished_ = 0;
  int vacancies_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> helpers_;  // last, so that they are joined first
};

}  // namespace

int threads_worth_using(int offered, double operations) {
  // About 50 microseconds of vector arithmetic, which is what waking a thread can take.
  constexpr double least_share = 4e6;
  return static_cast<int>(std::max(1.0, std::min<double>(offered, operations / least_share)));
}

void run_tasks(int64_t count, int threads, const std::function<void(int64_t)>& task) {
  const auto helpers = static_cast<int>(std::min<int64_t>(threads, count)) - 1;
  if (helpers <= 0) {
    for (int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  static Crew crew;
  crew.run(count, helpers, task);
}

}  // namespace kg::kernels
