/* How another language's runtime becomes a worker: it loads libkernelgate_worker.so and calls
 * kg_serve. No callback may let an exception out. */
#ifndef KERNELGATE_WORKER_HOST_H
#define KERNELGATE_WORKER_HOST_H

#include "abi/kernelgate/kernel.h"

/* A call may return these beside KG_OK, KG_UNSUPPORTED and 1, after giving its reason to fail(). */
enum {
  KG_HOST_OUT_OF_MEMORY = -1001,
  KG_HOST_WRONG_RESULT = -1002,  /* a result of the wrong shape or dtype, or a missing one */
  KG_HOST_LAZY_RESULT = -1003,   /* a result that has not been computed yet */
  KG_HOST_ACCIDENT = -1005,      /* an error that is a slip in the code, and no refusal */
  KG_HOST_OUT_OF_BOUNDS = -1006, /* a write outside memory that the kernel has allocated */
  KG_HOST_UNJUDGED = -1007,      /* the runtime cannot run this kernel, which is no fault of it */
  /* From collect, and no fault: a later call has returned the same buffer, with its own result. */
  KG_HOST_RESULT_REPLACED = -1004
};

/* Where a kernel can run. */
enum {
  KG_HOST_ANYWHERE = 0,
  KG_HOST_ONLY = 1,        /* it cannot reach a device's memory */
  KG_HOST_PREFERS_CUDA = 2 /* on the CPU, it is interpreted */
};

/* The key of a note which says that the call has run code in Triton's interpreter. */
#define KG_HOST_INTERPRETED_NOTE "kernelgate.interpreted"

typedef struct kg_host {
  /* Returns NULL, or why the kernel cannot be loaded. */
  const char* (*load)(const char* target, const char* symbol);
  /* After load: one line for each source file behind the kernel, as an absolute path. */
  const char* (*sources)(void);
  /* After any request: the same for the files of code, other than shared libraries, that have been
   * loaded or looked for since the last time. NULL for none. May be NULL. */
  const char* (*loaded)(void);
  /* Starts a case, even for a kernel with nothing to prepare. */
  int (*prepare)(const kg_call*, void** state);
  /* On the clock. The kg_call's address identifies its tensors until release. */
  int (*call)(const kg_call*);
  /* Off the clock, after a call: stores what the kernel returned into that call's outputs. When
   * several timed calls share a kg_call, it follows the last of them only. May be NULL. */
  int (*collect)(const kg_call*);
  /* The harness has changed the bytes of tensors in place. May be NULL. */
  void (*tensors_changed)(void);
  /* Ends a case: its memory is about to be unmapped. */
  void (*release)(void* state);
  /* Whether the kernel is given this param. If NULL, it reads what it looks up in its kg_call. */
  int (*reads)(const char* param);
  /* After load: the array library whose tensors the kernel takes. May be NULL. */
  const char* (*framework)(void);
  /* After load: one of the places above. May be NULL. */
  int (*affinity)(void);
  /* The most device memory that the library's own allocator has handed out since prepare began.
   * May be NULL. */
  int64_t (*peak_bytes)(void);
  /* A host for one more kernel in this process, given the command that would have started a worker
   * for it. May be NULL. */
  const struct kg_host* (*another)(const char* const* command, int words);
  /* The next callbacks are this host's, after another's. If NULL, its kernel is loaded again. */
  void (*enter)(void);
  /* The next call finds this byte in what it allocates, and canaries around that. May be NULL. */
  void (*guard_allocations)(int poison);
} kg_host;

/* Serves the driver on descriptor 3 until it hangs up. Returns the process's exit status. */
KG_EXPORT int kg_serve(const kg_host* host);

/* One line each, in the case's order: "tensor input q", "tensor output out", "tensor inout x",
 * "int heads", "float scale", "bool alibi", "text causal". A line such as "constant w" follows a
 * tensor that tensors_changed never concerns. Valid until it is called again. */
KG_EXPORT const char* kg_describe(const kg_call* call);

#endif
