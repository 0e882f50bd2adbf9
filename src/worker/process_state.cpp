#include "worker/process_state.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>
#include <algorithm>
#include <cfenv>
#include <cfloat>

#include "base/files.hpp"
#include "base/memory.hpp"

namespace kg {
namespace {

// Vector units may have a mode of their own, so it is told from how sums come out.
int32_t rounding_code() {
  const volatile float one = 1;
  const volatile float tiny = FLT_EPSILON / 16;
  return 8 * std::fegetround() + (one + tiny > one ? 1 : 0) + (one - tiny < one ? 2 : 0) +
         (-one - tiny < -one ? 4 : 0);
}

int32_t trap_code() {
#ifdef __x86_64__
  constexpr uint32_t vector_masks = 0x1F80;
  return ::fegetexcept() + static_cast<int32_t>(__builtin_ia32_stmxcsr() & vector_masks);
#else
  return ::fegetexcept();
#endif
}

int64_t count_timers() {
  static const ProcFile listed("/proc/self/timers");
  int64_t count = std::ranges::count(listed.read(), '\n');  // a few lines for each
  for (const auto which : {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF}) {
    itimerval timer{};
    ::getitimer(which, &timer);
    count += timerisset(&timer.it_value) ? 1 : 0;
  }
  return count;
}

}  // namespace

ProcessState current_process_state(bool with_timers) {
  // The files stay open, since a kernel may use up the descriptors.
  static const Descriptor tasks(::open("/proc/self/task", O_RDONLY | O_CLOEXEC));
  static const ProcFile memory("/proc/self/statm");
  ProcessState state{.traps = trap_code(), .timers = with_timers ? count_timers() : 0};
  std::fenv_t modes;
  std::feholdexcept(&modes);  // or our own sums could trap
  const volatile float least_normal = FLT_MIN;
  const volatile float subnormal = least_normal / 2;
  const volatile bool flushes = subnormal * 2 == 0;
  const volatile int32_t rounding = rounding_code();
  std::fesetenv(&modes);
  state.flushes = flushes;
  state.rounding = rounding;

  struct stat folder = {};
  ::fstat(tasks.get(), &folder);
  state.threads = static_cast<int64_t>(folder.st_nlink) - 2;

  const Descriptor lowest(::fcntl(tasks.get(), F_DUPFD_CLOEXEC, 0));
  state.free_descriptor = lowest.get() >= 0 ? lowest.get() : ::sysconf(_SC_OPEN_MAX);

  state.private_bytes = private_bytes_in(memory.read());
  return state;
}

}  // namespace kg
