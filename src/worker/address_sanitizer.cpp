#include "worker/address_sanitizer.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "base/memory.hpp"
#include "worker/faults.hpp"
#include "worker/last_words.hpp"

namespace kg {
namespace {

// The functions are those of <sanitizer/asan_interface.h>.
template <typename Function>
Function* runtime(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

void leave_heap_stack(const char* function, void* address, std::string_view title) {
  std::array<void*, 32> frames{};
  int thread = 0;
  const size_t count = runtime<size_t(void*, void**, size_t, int*)>(function)(
      address, frames.data(), frames.size(), &thread);
  if (count > 0) leave_stack(title, std::span(frames).first(count));
}

void on_report(const char* /*text*/) {
  const std::string_view fault = runtime<const char*()>("__asan_get_report_description")();
  auto* address = static_cast<std::byte*>(runtime<void*()>("__asan_get_report_address")());
  const size_t bytes = runtime<size_t()>("__asan_get_report_access_size")();
  const char* access = runtime<int()>("__asan_get_report_access_type")() != 0 ? "write" : "read";
  const WatchedMemory* memory = WatchedMemory::near(address);
  const bool is_ours =
      memory != nullptr && (fault == "use-after-poison" || fault == "unknown-crash");
  const FindingKind kind =
      is_ours || fault.find("-buffer-") != fault.npos || fault == "unknown-crash"
          ? FindingKind::out_of_bounds
          : FindingKind::undefined_behaviour;
  if (is_ours) {
    leave(kind, "AddressSanitizer: a {} of {} bytes {} of {}", access, bytes,
          address < memory->begin ? "begins before the start" : "goes past the end", memory->name);
  } else if (bytes > 0) {
    leave(kind, "AddressSanitizer: {}, in a {} of {} bytes", fault, access, bytes);
  } else {
    leave(kind, "AddressSanitizer: {}", fault);
  }
  leave_own_stack();
  leave_heap_stack("__asan_get_free_stack", address, "freed by:");
  leave_heap_stack("__asan_get_alloc_stack", address, "allocated by:");
  std::abort();
}

}  // namespace

void relay_sanitizer_reports() {
  if (auto* set = runtime<void(void (*)(const char*))>("__asan_set_error_report_callback"))
    set(on_report);
}

std::shared_ptr<void> poison_around(std::span<std::byte> memory) {
  static auto* const poison = runtime<void(const void*, size_t)>("__asan_poison_memory_region");
  static auto* const cure = runtime<void(const void*, size_t)>("__asan_unpoison_memory_region");
  if (poison == nullptr) return nullptr;
  const int64_t before = reinterpret_cast<intptr_t>(memory.data()) % page_size();
  const int64_t whole = round_up(before + std::ssize(memory), page_size());
  std::byte* start = memory.data() - before;
  poison(start, before);
  poison(memory.data() + memory.size(), whole - before - memory.size());
  return {start, [whole](void* pages) { cure(pages, whole); }};
}

}  // namespace kg
