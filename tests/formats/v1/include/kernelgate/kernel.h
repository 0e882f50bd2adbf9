/* The interface between kernelgate and a kernel. Self-contained C99; a kernel links nothing.
 *
 *   int NAME(const kg_call*);                       KG_OK, KG_UNSUPPORTED, or call->fail(...)
 *   int NAME_prepare(const kg_call*, void** state); optional, untimed, before a case's calls
 *   void NAME_release(void* state);                 optional
 *
 * In C++ and CUDA, put KG_EXPORT (or extern "C") before each.
 */
#ifndef KERNELGATE_KERNEL_H
#define KERNELGATE_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define KG_EXPORT extern "C" __attribute__((visibility("default")))
extern "C" {
#else
#define KG_EXPORT __attribute__((visibility("default")))
#endif

#define KG_ABI_VERSION 1

enum { KG_OK = 0, KG_UNSUPPORTED = 77 };

/* DLPack's device and dtype codes. */
enum { KG_DEVICE_CPU = 1, KG_DEVICE_CUDA = 2 };
enum {
  KG_INT = 0,
  KG_UINT = 1,
  KG_FLOAT = 2,
  KG_BFLOAT = 4,
  KG_BOOL = 6,
  KG_FLOAT8_E4M3 = 10, /* the finite-only "fn" variant, as in PyTorch */
  KG_FLOAT8_E5M2 = 12
};

/* The layout of DLPack's DLTensor. */
typedef struct {
  void* data; /* the element at index 0 */
  struct {
    int32_t type, id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t* shape;
  int64_t* strides;     /* in elements, never NULL when ndim > 0 */
  uint64_t byte_offset; /* always 0 */
} kg_tensor;

typedef struct kg_call {
  uint32_t abi_version; /* KG_ABI_VERSION */
  uint32_t size;        /* sizeof(kg_call): later releases only append */
  /* NULL when the case has no such tensor. */
  const kg_tensor* (*tensor)(const struct kg_call*, const char* name);
  /* Params, with the op's defaults filled in; bools are 0 and 1. */
  double (*number)(const struct kg_call*, const char* name, double fallback);
  const char* (*text)(const struct kg_call*, const char* name, const char* fallback);
  /* Dirty, guarded scratch on the device, aligned to 256 bytes, valid for this call. */
  void* (*workspace)(const struct kg_call*, size_t bytes);
  /* Puts a JSON value into the report. */
  void (*note)(const struct kg_call*, const char* key, const char* json);
  /* Records the message and returns 1. */
  int (*fail)(const struct kg_call*, const char* message);
  void* stream; /* cudaStream_t, or NULL on the CPU */
  void* state;  /* what NAME_prepare stored */
  int32_t threads;
} kg_call;

#ifdef __cplusplus
}
#endif

#endif
