// Fibers switch by _longjmp, since swapcontext makes a system call each time. The fortified
// _longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "threads.hpp"

#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace sim {
namespace {

constexpr size_t kStackBytes = size_t{128} * 1024;

enum class State : uint8_t { ready, at_warp, at_block, done };

struct Fiber {
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  jmp_buf context{};
  bool started = false;
  State state = State::done;
  unsigned mask = 0;
  uint64_t value = 0;
};

std::deque<Fiber> fibers;  // kept from launch to launch
Fiber* current = nullptr;
jmp_buf scheduler;
sigjmp_buf on_fault;
const std::function<void()>* kernel_body = nullptr;
LaneValues exchanged;
std::mt19937 turns(1);  // NOLINT(bugprone-random-generator-seed): tests are seeded

void pause_fiber(State state) {
  current->state = state;
  if (_setjmp(current->context) == 0) _longjmp(scheduler, 1);
}

void fiber_main() {
  for (;;) {
    (*kernel_body)();
    pause_fiber(State::done);
  }
}

uint3 unflatten(uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

void start(Fiber& fiber) {
  fiber.started = true;
  ucontext_t entry;
  getcontext(&entry);
  entry.uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = kStackBytes};
  entry.uc_link = nullptr;
  makecontext(&entry, fiber_main, 0);
  setcontext(&entry);
}

void resume(unsigned thread) {
  current = &fibers[thread];
  threadIdx = unflatten(thread, blockDim);
  if (_setjmp(scheduler) != 0) return;
  if (current->started) _longjmp(current->context, 1);
  start(*current);
}

// Frees the lanes whose partners have all arrived or exited. False if there are none.
bool exchange_in_warp(unsigned first, unsigned lanes) {
  unsigned missing = 0;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    const Fiber& fiber = fibers[first + lane];
    exchanged[lane] = fiber.value;
    if (fiber.state == State::at_block) missing |= 1U << lane;
  }
  bool freed = false;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    Fiber& fiber = fibers[first + lane];
    if (fiber.state != State::at_warp || (fiber.mask & missing) != 0) continue;
    fiber.state = State::ready;
    freed = true;
  }
  return freed;
}

// A warp runs all the way to the block's next barrier before another gets a turn.
void run_warp(unsigned first, unsigned lanes) {
  do {
    for (unsigned thread = first; thread < first + lanes; ++thread) {
      if (fibers[thread].state == State::ready) resume(thread);
    }
  } while (exchange_in_warp(first, lanes));
}

std::vector<unsigned> shuffled(size_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), turns);
  return order;
}

// False if its threads wait for each other at different barriers.
bool run_block(unsigned threads) {
  for (unsigned thread = 0; thread < threads; ++thread) fibers[thread].state = State::ready;
  for (bool waiting = true; waiting;) {
    for (const unsigned warp : shuffled((threads + kWarp - 1) / kWarp)) {
      run_warp(warp * kWarp, std::min<unsigned>(kWarp, threads - warp * kWarp));
    }
    waiting = false;
    for (unsigned thread = 0; thread < threads; ++thread) {
      State& state = fibers[thread].state;
      if (state == State::at_warp) return false;
      if (state != State::at_block) continue;
      state = State::ready;
      waiting = true;
    }
  }
  return true;
}

// While it lives, a signal that device code raises ends the grid and not the process.
class FaultTrap {
 public:
  FaultTrap() {
    struct sigaction action {};
    action.sa_handler = [](int signal) { siglongjmp(on_fault, signal); };
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
  }
  ~FaultTrap() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGILL, SIGTRAP};
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace

cudaError_t run_grid(const Grid& grid, const std::function<void()>& body) {
  gridDim = grid.blocks;
  blockDim = grid.threads;
  kernel_body = &body;
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  if (fibers.size() < threads) fibers.resize(threads);
  const std::vector<unsigned> blocks = shuffled(size_t{gridDim.x} * gridDim.y * gridDim.z);

  const FaultTrap trap;
  switch (sigsetjmp(on_fault, 1)) {
    case 0:
      break;
    case SIGSEGV:
    case SIGBUS:
      return cudaErrorIllegalAddress;
    default:
      return cudaErrorLaunchFailure;
  }
  for (const unsigned block : blocks) {
    blockIdx = unflatten(block, gridDim);
    if (!run_block(threads)) return cudaErrorLaunchFailure;
  }
  return cudaSuccess;
}

void meet_block() { pause_fiber(State::at_block); }

const LaneValues& meet_warp(unsigned mask, uint64_t value) {
  current->mask = mask;
  current->value = value;
  pause_fiber(State::at_warp);
  return exchanged;
}

void* dynamic_shared_memory() {
  alignas(256) static std::array<std::byte, kSharedBytes> memory;
  return memory.data();
}

}  // namespace sim
