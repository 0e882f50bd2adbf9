#include "worker/faults.hpp"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <utility>

#include "abi/kernelgate/kernel.h"
#include "worker/address_sanitizer.hpp"
#include "worker/call_context.hpp"
#include "worker/last_words.hpp"

namespace kg {
namespace {

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};

WatchedMemory* first_watched = nullptr;
std::terminate_handler earlier_terminate = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;
std::atomic<long> dying_thread = 0;

void explain_bad_address(int signal, const siginfo_t* details) {
  const auto* address = static_cast<const std::byte*>(details->si_addr);
  const bool from_hardware = details->si_code > 0;
  const WatchedMemory* memory = from_hardware ? WatchedMemory::near(address) : nullptr;
  if (memory != nullptr && memory->is_on_device) {
    leave(FindingKind::crash, "host code touched {}, which is in device memory", memory->name);
  } else if (memory != nullptr && address < memory->begin) {
    leave(FindingKind::out_of_bounds, "touched memory {} bytes before the start of {}",
          memory->begin - address, memory->name);
  } else if (memory != nullptr && address >= memory->end) {
    leave(FindingKind::out_of_bounds, "touched memory {} bytes past the end of {}",
          address - memory->end + 1, memory->name);
  } else if (memory != nullptr && signal == SIGSEGV) {
    leave(FindingKind::input_modified,
          "wrote to the input {}, which is read-only while it is timed or in a sequence",
          memory->name);
  } else if (errno == ENOMEM) {
    leave(FindingKind::out_of_memory, "crashed after an allocation had failed");
  } else if (details->si_code == SI_KERNEL) {
    leave(FindingKind::crash,
          "an invalid access, such as an aligned vector load from a misaligned address");
  } else if (from_hardware && reinterpret_cast<uintptr_t>(address) < sizeof(kg_tensor) &&
             !CallContext::missing_tensors().empty()) {
    leave(FindingKind::kernel_error, "used a null pointer after it {}",
          CallContext::missing_tensors());
  } else if (from_hardware) {
    leave(FindingKind::crash, "at address {}", details->si_addr);
  }
}

// After a call through a bad pointer there is no code to unwind from, so this undoes the call.
void return_to_caller([[maybe_unused]] const siginfo_t* details, [[maybe_unused]] void* context) {
#if defined(__x86_64__)
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (details->si_code <= 0 || registers[REG_RIP] != reinterpret_cast<greg_t>(details->si_addr))
    return;
  registers[REG_RIP] = *reinterpret_cast<greg_t*>(registers[REG_RSP]) - 1;  // NOLINT(*int-to-ptr)
  registers[REG_RSP] += sizeof(greg_t);
#endif
}

void on_fatal_signal(int signal, siginfo_t* details, void* context) {
  const long self = ::syscall(SYS_gettid);
  long first = 0;
  if (dying_thread.compare_exchange_strong(first, self)) {
    if (signal == SIGSEGV || signal == SIGBUS) explain_bad_address(signal, details);
    if (signal == SIGSEGV) return_to_caller(details, context);
    if (last_words->stacks[0] == 0) leave_own_stack();  // a sanitizer's report may have left it
    ::fflush_unlocked(stdout);
  } else if (first != self) {
    ::sleep(2);  // a kernel's threads often fault together, and the first must get to finish
  }
  ::sigaction(signal, &earlier_actions[signal], nullptr);  // Python's adds its own frames
  ::raise(signal);
}

// Of the C++ runtime that kernels use. A portable build links a private copy for itself.
template <typename Function>
Function* runtime_function(const char* symbol) {
  static void* const runtime = ::dlopen("libstdc++.so.6", RTLD_NOW);
  return reinterpret_cast<Function*>(::dlsym(runtime, symbol));
}

// An exception that left one of the kernel's own threads.
void on_terminate() {
  try {
    if (runtime_function<void*()>("__cxa_current_exception_type")() != nullptr)
      runtime_function<void()>("__cxa_rethrow")();
  } catch (const std::bad_alloc&) {
    leave(FindingKind::out_of_memory, "an allocation failed");
  } catch (...) {
    leave(FindingKind::crash, "an exception was not caught");
  }
  earlier_terminate();
}

}  // namespace

void install_fault_handlers() {
  map_last_words();
  if (last_words == nullptr) return;

  static std::array<std::byte, 1 << 16> stack;  // the usual one may be what overflowed
  const stack_t spare{.ss_sp = stack.data(), .ss_size = stack.size()};
  ::sigaltstack(&spare, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : fatal_signals) ::sigaction(signal, &action, &earlier_actions[signal]);
  relay_sanitizer_reports();
  if (auto* set = runtime_function<decltype(std::set_terminate)>("_ZSt13set_terminatePFvvE"))
    earlier_terminate = set(on_terminate);
}

WatchedMemory::WatchedMemory(std::string name, const std::byte* begin, const std::byte* end,
                             int64_t reach)
    : name(std::move(name)),
      begin(begin),
      end(end),
      reach_(reach),
      next_(std::exchange(first_watched, this)) {}

WatchedMemory::~WatchedMemory() {
  WatchedMemory** link = &first_watched;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

const WatchedMemory* WatchedMemory::near(const std::byte* address) {
  const WatchedMemory* nearest = nullptr;
  int64_t least = INT64_MAX;
  for (const WatchedMemory* one = first_watched; one != nullptr; one = one->next_) {
    const int64_t distance = std::max<int64_t>({one->begin - address, address - one->end, 0});
    if (distance <= one->reach_ && distance < least)
      std::tie(nearest, least) = std::pair(one, distance);
  }
  return nearest;
}

}  // namespace kg
