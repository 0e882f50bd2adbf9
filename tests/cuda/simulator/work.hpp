// The device's queue. Nothing in it runs until the host waits, and then only until what the host
// waits for is done. Streams overlap on a made-up clock, and a task takes effect when it ends.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

namespace sim {

struct Task;
using TaskPtr = std::shared_ptr<Task>;

struct Task {
  std::function<void()> effect;  // empty for a mere marker
  double microseconds = 0;
  bool on_host = false;  // it may block, so it runs only when the host waits for it
  std::vector<TaskPtr> after;
  double submitted_at = 0;
  double ended_at = 0;
  bool done = false;
};

void submit(const TaskPtr& task);
void wait_for(const TaskPtr& task);
void wait_for_all();

// The task itself, and the unfinished ones that it comes after.
std::set<const Task*> needed_for(const TaskPtr& task);

}  // namespace sim
