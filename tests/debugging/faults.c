/* Kernels that double x, each with one fault. A test finds its line by the comment on it. */
#include <assert.h>
#include <kernelgate/kernel.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define DATA(name) ((float*)call->tensor(call, name)->data)
#define COUNT (call->tensor(call, "x")->shape[0] * call->tensor(call, "x")->shape[1])

static int* volatile nowhere;
static volatile float sink;
static volatile int largest = 0x7fffffff;

int plain(const kg_call* call) {
  for (int64_t i = 0; i < COUNT; ++i) DATA("out")[i] = 2 * DATA("x")[i];
  return 0;
}

int reference(const kg_call* call) {
  const double* x = call->tensor(call, "x")->data;
  double* out = call->tensor(call, "out")->data;
  for (int64_t i = 0; i < COUNT; ++i) out[i] = 2 * x[i];
  return 0;
}

static inline void store_nowhere(int value) { *nowhere = value; /* null store */ }

int crashes(const kg_call* call) {
  store_nowhere(1); /* inlined call */
  return plain(call);
}

static void* crashing_thread(void* unused) {
  *nowhere = 2; /* thread store */
  return unused;
}

int crashes_in_threads(const kg_call* call) {
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, crashing_thread, NULL);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  return plain(call);
}

int asserts(const kg_call* call) {
  assert(COUNT == 1); /* assertion */
  return plain(call);
}

/* The declared values never get that large. */
int crashes_on_large_values(const kg_call* call) {
  for (int64_t i = 0; i < COUNT; ++i) {
    if (fabsf(DATA("x")[i]) > 50) *nowhere = 3; /* large store */
  }
  return plain(call);
}

int clamps(const kg_call* call) {
  for (int64_t i = 0; i < COUNT; ++i) {
    const float x = DATA("x")[i];
    DATA("out")[i] = x > 50 ? 100 : 2 * x;
  }
  return 0;
}

int overreads(const kg_call* call) {
  sink = DATA("x")[COUNT]; /* overread */
  return plain(call);
}

int overwrites(const kg_call* call) {
  DATA("out")[COUNT] = 0;
  return plain(call);
}

int underreads(const kg_call* call) {
  sink = DATA("x")[-1]; /* underread */
  return plain(call);
}

int overreads_on_large_values(const kg_call* call) {
  for (int64_t i = 0; i < COUNT; ++i) {
    if (fabsf(DATA("x")[i]) > 50) sink = DATA("x")[COUNT]; /* rare overread */
  }
  return plain(call);
}

int overreads_odd_counts(const kg_call* call) {
  for (int64_t i = 0; i < COUNT; i += 2) sink = DATA("x")[i + 1]; /* pair overread */
  return plain(call);
}

int overreads_workspace(const kg_call* call) {
  const float* scratch = call->workspace(call, 10 * sizeof(float));
  sink = scratch[10]; /* workspace overread */
  return plain(call);
}

int uses_after_free(const kg_call* call) {
  float* volatile scratch = calloc(64, sizeof(float)); /* allocation */
  free(scratch);                                       /* release */
  sink = scratch[40]; /* use after free */             // NOLINT(*unix.Malloc)
  return plain(call);
}

int overflows(const kg_call* call) {
  sink = (float)(largest + 1); /* overflow */
  return plain(call);
}

int needs_alignment(const kg_call* call) {
  const uintptr_t addresses =
      (uintptr_t)DATA("x") | (uintptr_t)DATA("out") | (uintptr_t)call->workspace(call, 12);
  return addresses % 256 == 0 ? plain(call) : call->fail(call, "misaligned");
}

int uses_an_old_name(const kg_call* call) {
  sink = DATA("input")[0]; /* old name */
  return plain(call);
}

int checks_an_old_name(const kg_call* call) {
  return call->tensor(call, "input") ? plain(call) : 1;
}

int prints(const kg_call* call) {
  printf("count %d\nwith no end", (int)COUNT);
  return plain(call);
}

int overflows_on_large_values(const kg_call* call) {
  for (int64_t i = 0; i < COUNT; ++i) {
    if (fabsf(DATA("x")[i]) > 50) sink = (float)(largest + 1);
  }
  return plain(call);
}

int overflows_and_overreads(const kg_call* call) {
  overflows_on_large_values(call);
  return overreads_on_large_values(call);
}

int overruns_an_array(const kg_call* call) {
  const volatile float four[4] = {0};
  sink = four[COUNT / 5]; /* array overread */
  return plain(call);
}

int frees_early_prepare(const kg_call* call, void** state) {
  *state = calloc(COUNT, sizeof(float));
  return 0;
}

int frees_early(const kg_call* call) { return plain(call); }

void frees_early_release(void* state) {
  const float* volatile kept = state;
  free(state);
  sink = kept[8]; /* late use */  // NOLINT(*unix.Malloc)
}

int calls_nothing(const kg_call* call) {
  void (*volatile callback)(void) = NULL;
  callback(); /* null call */  // NOLINT(*CallAndMessage)
  return plain(call);
}

static void* hanging_thread(void* unused) {
  while (largest != 0) continue; /* thread loop */
  return unused;
}

int hangs_in_a_thread(const kg_call* call) {
  pthread_t thread;
  pthread_create(&thread, NULL, hanging_thread, NULL);
  pthread_join(thread, NULL);
  return plain(call);
}
