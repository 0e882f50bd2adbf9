/* A copy that waits for `us`, and for up to `luck_us` more, by a draw in each process.
 * The draws follow from `luck_seed`, so that a test meets the same ones each time.
 * Its first `cold_calls` in a process take ten times as long. Each prepare waits for
 * `prepare_us`, and each first call adds its addresses to the file `log`.
 * With gradients, it waits for `backward_us` too. It `needs_gradients` if it is told so. */
#include <kernelgate/kernel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

/* The length of a file counts the processes that have drawn with this seed. */
static double draw(long seed) {
  char name[32];
  snprintf(name, sizeof name, "draws%ld", seed);
  FILE* file = fopen(name, "a");
  if (file == NULL) abort();
  fputc('.', file);
  srand48(seed);
  for (long earlier = ftell(file); earlier > 0; --earlier) drand48();
  fclose(file);
  return drand48();
}

static double luck = -1;
static int calls;
static int is_logged;

KG_EXPORT int copy_prepare(const kg_call* call, void** state) {
  spin_us(call->number(call, "prepare_us", 0));
  is_logged = 0;
  *state = malloc(64);
  return KG_OK;
}

KG_EXPORT void copy_release(void* state) { free(state); }

static void log_addresses(const kg_call* call) {
  const char* name = call->text(call, "log", NULL);
  FILE* file = name != NULL && !is_logged++ ? fopen(name, "a") : NULL;
  if (file == NULL) return;
  fprintf(file, "%d %p %p %p %p\n", getpid(), (void*)&name, call->state,
          call->tensor(call, "x")->data, call->tensor(call, "y")->data);
  fclose(file);
}

KG_EXPORT int copy(const kg_call* call) {
  log_addresses(call);
  const kg_tensor* x = call->tensor(call, "x");
  const size_t bytes = x->shape[0] * sizeof(float);
  const double luck_us = call->number(call, "luck_us", 0);
  if (luck_us > 0 && luck < 0) luck = draw((long)call->number(call, "luck_seed", 0));
  const double us = call->number(call, "us", 0) + luck * luck_us;
  spin_us(++calls <= call->number(call, "cold_calls", 0) ? 10 * us : us);
  memcpy(call->tensor(call, "y")->data, x->data, bytes);
  const kg_tensor* upstream = call->tensor(call, "grad_out");
  if (upstream == NULL && call->number(call, "needs_gradients", 0) != 0) abort();
  if (upstream == NULL) return KG_OK;
  spin_us(call->number(call, "backward_us", 0));
  memcpy(call->tensor(call, "grad_x")->data, upstream->data, bytes);
  return KG_OK;
}
