#include "worker/last_words.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <cstring>

namespace kg {
namespace {

constexpr int most_frames = 64;

// Line by line, since a damaged stack may end the unwinding with another fault.
template <typename... Arguments>
void add_line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const size_t used = std::strlen(last_words->stacks);
  fmt::format_to_n(last_words->stacks + used, sizeof last_words->stacks - 1 - used, format,
                   std::forward<Arguments>(arguments)...);
}

void add_frame(uintptr_t address) {
  Dl_info symbol;
  link_map* library = nullptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives integers
  if (::dladdr1(reinterpret_cast<void*>(address), &symbol, reinterpret_cast<void**>(&library),
                RTLD_DL_LINKMAP) != 0)
    add_line("{:x} {}\n", address - library->l_addr, library->l_name);
}

_Unwind_Reason_Code on_frame(_Unwind_Context* context, void* counter) {
  int was_interrupted = 0;
  const uintptr_t address = ::_Unwind_GetIPInfo(context, &was_interrupted);
  // A return address already belongs to the next line.
  add_frame(was_interrupted != 0 ? address : address - 1);
  return ++*static_cast<int*>(counter) < most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

void map_last_words() {
  void* page = ::mmap(nullptr, sizeof(LastWords), PROT_READ | PROT_WRITE, MAP_SHARED,
                      worker_last_words_fd, 0);
  ::close(worker_last_words_fd);
  if (page != MAP_FAILED) last_words = static_cast<LastWords*>(page);
}

void leave_own_stack() {
  int frames = 0;
  ::_Unwind_Backtrace(on_frame, &frames);
}

void leave_stack(std::string_view title, std::span<void* const> addresses) {
  add_line("{}\n", title);
  for (void* address : addresses) add_frame(reinterpret_cast<uintptr_t>(address));
}

}  // namespace kg
