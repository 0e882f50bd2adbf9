#include "worker/faults.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <exception>
#include <utility>

#include "worker/messages.hpp"

namespace kg {
namespace {

LastWords* last_words = nullptr;
WatchedMemory* first_watched = nullptr;
std::terminate_handler earlier_terminate = nullptr;

// Allocates nothing.
template <typename... Arguments>
void leave(FindingKind kind, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  last_words->kind = kind;
  *fmt::format_to_n(last_words->text, sizeof last_words->text - 1, format,
                    std::forward<Arguments>(arguments)...)
       .out = 0;
}

void on_bad_address(int signal, siginfo_t* details, void* /*context*/) {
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
  } else if (from_hardware) {
    leave(FindingKind::crash, "at address {}", details->si_addr);
  }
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
  void* page = ::mmap(nullptr, sizeof(LastWords), PROT_READ | PROT_WRITE, MAP_SHARED,
                      worker_last_words_fd, 0);
  ::close(worker_last_words_fd);
  if (page == MAP_FAILED) return;
  last_words = static_cast<LastWords*>(page);

  static std::array<std::byte, 1 << 16> stack;  // the usual one may be what overflowed
  const stack_t spare{.ss_sp = stack.data(), .ss_size = stack.size()};
  ::sigaltstack(&spare, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_bad_address;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  ::sigaction(SIGSEGV, &action, nullptr);
  ::sigaction(SIGBUS, &action, nullptr);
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
