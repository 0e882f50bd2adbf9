#include "work.hpp"

#include <algorithm>
#include <list>
#include <optional>

#include "memory.hpp"

namespace sim {
namespace {

constexpr size_t kQueueLength = 1024;

std::list<TaskPtr> pending;
double now = 0;

// Nothing if it still waits for another.
std::optional<double> end_of(const Task& task) {
  double start = task.on_host ? now : task.submitted_at;
  for (const TaskPtr& earlier : task.after) {
    if (!earlier->done) return std::nullopt;
    start = std::max(start, earlier->ended_at);
  }
  return start + task.microseconds;
}

void run_next(const std::set<const Task*>& needed) {
  TaskPtr next;
  for (const TaskPtr& task : pending) {
    const std::optional<double> end = end_of(*task);
    if (!end || (task->on_host && needed.count(task.get()) == 0)) continue;
    task->ended_at = *end;
    if (!next || *end < next->ended_at) next = task;
  }
  pending.remove(next);
  now = std::max(now, next->ended_at);
  next->done = true;
  next->after.clear();
  if (next->effect) next->effect();
}

}  // namespace

void submit(const TaskPtr& task) {
  // As on a card, a launch blocks while the queue is full.
  if (pending.size() >= kQueueLength) wait_for(TaskPtr(pending.front()));
  task->submitted_at = now;
  pending.push_back(task);
}

void wait_for(const TaskPtr& task) {
  if (!task || task->done) return;
  const std::set<const Task*> needed = needed_for(task);
  const DeviceAccess access;
  while (!task->done) run_next(needed);
}

void wait_for_all() {
  while (!pending.empty()) wait_for(TaskPtr(pending.back()));
}

std::set<const Task*> needed_for(const TaskPtr& task) {
  std::set<const Task*> needed;
  std::vector<const Task*> open{task.get()};
  while (!open.empty()) {
    const Task* next = open.back();
    open.pop_back();
    if (next == nullptr || next->done || !needed.insert(next).second) continue;
    for (const TaskPtr& earlier : next->after) open.push_back(earlier.get());
  }
  return needed;
}

}  // namespace sim
