/* y = 2 x, at a cost and with faults that its params choose. A param NAME_at_TILE replaces NAME
 * when the param `tile` is TILE. */
#define _GNU_SOURCE
#include <kernelgate/kernel.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

static double knob(const kg_call* call, const char* name) {
  char special[64];
  snprintf(special, sizeof special, "%s_at_%g", name, call->number(call, "tile", 0));
  return call->number(call, special, call->number(call, name, 0));
}

static void touch(size_t bytes) {
  char* volatile scratch = malloc(bytes + 1);
  for (size_t i = 0; i < bytes; i += 4096) ((volatile char*)scratch)[i] = 1;
  free(scratch);
}

/* Appends "TILE SIZE" to the file `log`, then waits while the file `hold` exists. */
KG_EXPORT int kernel_prepare(const kg_call* call, void** state) {
  *state = NULL;
  FILE* log = fopen(call->text(call, "log", "/dev/null"), "a");
  fprintf(log, "%g %ld\n", call->number(call, "tile", 0), (long)call->tensor(call, "x")->shape[0]);
  fclose(log);
  while (access(call->text(call, "hold", ""), F_OK) == 0) usleep(10000);
  return KG_OK;
}

KG_EXPORT int kernel(const kg_call* call) {
  const double end = now_us() + knob(call, "spin_us");
  const kg_tensor* x = call->tensor(call, "x");
  float* y = call->tensor(call, "y")->data;
  if (knob(call, "refuse") != 0) return KG_UNSUPPORTED;
  if (knob(call, "crash") != 0) abort();
  if (knob(call, "sleep_us") != 0) usleep((useconds_t)knob(call, "sleep_us"));
  touch((size_t)knob(call, "scratch"));
  for (int64_t i = 0; i < x->shape[0]; ++i) y[i] = 2 * ((const float*)x->data)[i];
  if (knob(call, "wrong") != 0) y[0] += 1;
  const char* note = call->text(call, "note", NULL);
  if (note != NULL) call->note(call, "fit", note);
  while (now_us() < end) continue;
  return KG_OK;
}

KG_EXPORT int reference(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  double* y = call->tensor(call, "y")->data;
  for (int64_t i = 0; i < x->shape[0]; ++i) y[i] = 2 * ((const double*)x->data)[i];
  return KG_OK;
}
