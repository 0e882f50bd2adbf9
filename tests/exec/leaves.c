/* out = x / 3, by kernels that leave something behind in their process, and by their victims. */
#include <fcntl.h>
#include <fenv.h>
#include <kernelgate/kernel.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static volatile int victim_runs;
static void* volatile kept;

static int divide(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  float* out = call->tensor(call, "out")->data;
  for (int64_t i = 0; i < x->shape[0]; ++i) out[i] = ((const float*)x->data)[i] / 3;
  return KG_OK;
}

static void* abort_under_victim(void* unused) {
  while (!victim_runs) usleep(200);
  abort();
  return unused;
}

static void leave(const char* what) {
  if (!strcmp(what, "rounding")) fesetround(FE_TOWARDZERO);
#ifdef __x86_64__
  if (!strcmp(what, "trap")) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~0x200U);
  if (!strcmp(what, "flush")) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
  if (!strcmp(what, "timer")) ualarm(30000, 0);
  if (!strcmp(what, "posix_timer")) {
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 30000000}, NULL);
  }
  if (!strcmp(what, "thread")) pthread_create(&(pthread_t){0}, NULL, abort_under_victim, NULL);
  if (!strcmp(what, "memory")) kept = memset(malloc(90 << 20), 1, 90 << 20);
  if (!strcmp(what, "descriptors")) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){40, 40});
    while (open("/dev/null", O_RDONLY) >= 0) continue;
  }
}

int culprit_prepare(const kg_call* call, void** state) {
  *state = strdup(call->text(call, "leaves", ""));
  return KG_OK;
}
int victim(const kg_call* call);
int culprit(const kg_call* call) {
  return *(const char*)call->state != 0 ? divide(call) : victim(call);
}
void culprit_release(void* state) {
  leave(state);
  free(state);
}

int leaks_each_call(const kg_call* call) {
  open("/dev/null", O_RDONLY);
  return divide(call);
}

int victim(const kg_call* call) {
  victim_runs = 1;
  const int file = open("/dev/null", O_RDONLY);
  if (file < 0) return call->fail(call, "cannot open its table");
  close(file);
  kept = memset(malloc(40 << 20), 1, 40 << 20);
  usleep(60000);
  free(kept);
  return divide(call);
}

/* Its own fault, though a fresh process hides it. */
int keeps_its_size(const kg_call* call) {
  static int64_t size;
  if (size == 0) size = call->tensor(call, "x")->shape[0];
  divide(call);
  if (size != call->tensor(call, "x")->shape[0]) *(float*)call->tensor(call, "out")->data = 9;
  return KG_OK;
}

/* The same, and what it keeps is large. */
int keeps_a_large_table(const kg_call* call) {
  static int64_t size;
  if (size == 0) {
    size = call->tensor(call, "x")->shape[0];
    kept = memset(malloc(size << 18), 1, size << 18);
  }
  if (size != call->tensor(call, "x")->shape[0]) abort();
  return divide(call);
}
