/* Four kinds of kernel for the timing benchmark. After its work, each
 * waits for `percent` of the time that this took, which plants an exact slowdown. */
#include <kernelgate/kernel.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { columns = 512 };

typedef struct {
  const float* x;
  float* y;
  int64_t count;
  int64_t rounds;
  double start;
} Work;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static Work begin(const kg_call* call) {
  const double start = now();
  const kg_tensor* x = call->tensor(call, "x");
  return (Work){x->data, call->tensor(call, "y")->data, x->shape[0],
                (int64_t)call->number(call, "rounds", 1), start};
}

static int finish(const kg_call* call, Work work) {
  const double share = call->number(call, "percent", 0) / 100;
  const double end = work.start + (now() - work.start) * (1 + share);
  while (now() < end) continue;
  return KG_OK;
}

static float series(float x, int64_t terms) {
  float sum = 0;
  for (int64_t term = 0; term < terms; ++term) sum = 0.5F * sum + x;
  return sum;
}

KG_EXPORT int compute(const kg_call* call) {
  const Work work = begin(call);
  for (int64_t i = 0; i < work.count; ++i) work.y[i] = series(work.x[i], work.rounds);
  return finish(call, work);
}

KG_EXPORT int openmp(const kg_call* call) {
  const Work work = begin(call);
#pragma omp parallel for num_threads(call->threads)
  for (int64_t i = 0; i < work.count; ++i) work.y[i] = series(work.x[i], work.rounds);
  return finish(call, work);
}

KG_EXPORT int memory(const kg_call* call) {
  const Work work = begin(call);
  for (int64_t i = 0; i < work.count; ++i) work.y[i] = 2 * work.x[i];
  return finish(call, work);
}

/* Keeps a private copy of x, as a kernel that repacks its weights does. */
KG_EXPORT int cache_prepare(const kg_call* call, void** state) {
  const Work work = begin(call);
  *state = malloc(work.count * sizeof(float));
  if (*state == NULL) return 1;
  memcpy(*state, work.x, work.count * sizeof(float));
  return KG_OK;
}

KG_EXPORT void cache_release(void* state) { free(state); }

KG_EXPORT int cache(const kg_call* call) {
  const Work work = begin(call);
  const float* restrict kept = call->state;
  float* restrict sums = work.y;
  memset(sums, 0, columns * sizeof(float));
  for (int64_t round = 0; round < work.rounds; ++round) {
    for (int64_t row = 0; row < work.count; row += columns) {
      for (int64_t i = 0; i < columns; ++i) sums[i] += kept[row + i];
    }
  }
  return finish(call, work);
}
