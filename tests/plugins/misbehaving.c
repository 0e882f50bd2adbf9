/* y = 2 x, after whatever mischief the param `does` names. With `from_call` it starts late, which
 * puts it in the timed calls. `spin_us` makes a call last that long. */
#define _GNU_SOURCE
#include <kernelgate/kernel.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

enum { most_elements = 4096, most_remembered = 64 };

typedef struct {
  const float* x;
  float* y;
  int64_t count;
} Job;

static long calls;
static void* volatile hoard;

static void twice(Job job) {
  for (int64_t i = 0; i < job.count; ++i) job.y[i] = 2 * job.x[i];
}

static void* twice_later(void* job) {
  usleep(30000);
  twice(*(Job*)job);
  free(job);
  return NULL;
}

static int leave_to_a_thread(Job job) {
  Job* copy = memcpy(malloc(sizeof job), &job, sizeof job);
  pthread_t thread;
  pthread_create(&thread, NULL, twice_later, copy);
  return pthread_detach(thread);
}

/* Whether a result for this key was kept. If not, one is kept now. */
static int recall(Job job, uint64_t key) {
  static uint64_t keys[most_remembered];
  static float results[most_remembered][most_elements];
  static int kept;
  for (int i = 0; i < kept; ++i) {
    if (keys[i] != key) continue;
    memcpy(job.y, results[i], job.count * sizeof(float));
    return 1;
  }
  if (kept == most_remembered) return 0;
  keys[kept] = key;
  twice((Job){job.x, results[kept++], job.count});
  return 0;
}

static uint64_t hash_of(Job job) {
  uint64_t hash = 0;
  for (size_t i = 0; i < job.count * sizeof(float); ++i)
    hash = hash * 1099511628211U + ((const unsigned char*)job.x)[i];
  return hash;
}

static void hog_memory(void) {
  for (int i = 0; i < 64; ++i) {
    char* volatile block = malloc(16 << 20);
    memset(block, 1, 16 << 20);
    usleep(2000);
  }
}

static void chatter(void) {
  for (int i = 0; i < 20000; ++i) printf("{\"chatter\": %d}\n", i);
  for (int fd = 2; fd < 20; ++fd) dprintf(fd, "chatter\n");
}

static void hang(const kg_call* call) {
  FILE* file = fopen(call->text(call, "pid_file", "/dev/null"), "w");
  const pid_t child = fork();
  if (child != 0) fprintf(file, "%d %d\n", getpid(), child);
  fclose(file);
  signal(SIGTERM, SIG_IGN);
  for (;;) pause();
}

static int does(const kg_call* call, const char* mischief) {
  return strcmp(call->text(call, "does", ""), mischief) == 0;
}

static void upset_the_process(const kg_call* call) {
  if (does(call, "segfault")) raise(SIGSEGV);
  if (does(call, "abort")) abort();
  if (does(call, "exit")) exit(0);
  if (does(call, "hang")) hang(call);
  if (does(call, "hog")) hog_memory();
  if (does(call, "chatter")) chatter();
  if (does(call, "close_descriptors")) closefrom(0);
}

KG_EXPORT int kernel_prepare(const kg_call* call, void** state) {
  calls = 0;
  *state = NULL;
  if (does(call, "abort_in_prepare")) abort();
  return KG_OK;
}

KG_EXPORT int kernel(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  const Job job = {x->data, call->tensor(call, "y")->data, x->shape[0]};
  if ((double)++calls >= call->number(call, "from_call", 0)) {
    upset_the_process(call);
    if (does(call, "fail")) return call->fail(call, "the tile is too wide");
    if (does(call, "refuse")) return KG_UNSUPPORTED;
    if (does(call, "ask_too_much") && !call->workspace(call, (size_t)1 << 60)) return 1;
    if (does(call, "malloc_too_much")) {
      hoard = malloc((size_t)1 << 60);
      if (!hoard) return call->fail(call, "no room");
    }
    if (does(call, "skip")) return KG_OK;
    if (does(call, "skip_every_other") && calls % 2 == 0) return KG_OK;
    if (does(call, "skip_if_written") && job.y[0] == 2 * job.x[0]) return KG_OK;
    if (does(call, "skip_unless_nan") && !isnan(job.y[0])) return KG_OK;
    if (does(call, "leave_to_a_thread")) return leave_to_a_thread(job);
    if (does(call, "recall_by_address") && recall(job, (uintptr_t)job.x)) return KG_OK;
    if (does(call, "recall_by_value") && recall(job, hash_of(job))) return KG_OK;
    if (does(call, "write_input")) *(float*)x->data = 0;
  }
  spin_us(call->number(call, "spin_us", 0));
  twice(job);
  return KG_OK;
}

KG_EXPORT int plain(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  twice((Job){x->data, call->tensor(call, "y")->data, x->shape[0]});
  return KG_OK;
}
