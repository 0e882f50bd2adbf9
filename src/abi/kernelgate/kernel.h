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
  KG_COMPLEX = 5, /* `bits` counts both parts; the real one comes first */
  KG_BOOL = 6,
  KG_FLOAT8_E4M3 = 10, /* the finite-only "fn" variant, as in PyTorch */
  KG_FLOAT8_E4M3FNUZ = 11,
  KG_FLOAT8_E5M2 = 12,
  KG_FLOAT8_E5M2FNUZ = 13,
  KG_FLOAT8_E8M0 = 14,
  KG_FLOAT6_E2M3 = 15,
  KG_FLOAT6_E3M2 = 16,
  KG_FLOAT4_E2M1 = 17
};

/* The layout of DLPack's DLTensor. Elements of under 8 bits are packed: the one at offset i starts
 * at bit i * bits, counted from the lowest bit of the first byte. */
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

/* The bits of the element at an offset, in a host tensor whose dtype has 8 bits or fewer. */
static inline unsigned kg_code(const kg_tensor* tensor, int64_t offset) {
  const int64_t bit = offset * tensor->dtype.bits;
  const uint8_t* at = (const uint8_t*)tensor->data + bit / 8;
  const unsigned next = bit % 8 + tensor->dtype.bits > 8 ? at[1] : 0U;
  return (at[0] | next << 8) >> bit % 8 & ((1U << tensor->dtype.bits) - 1);
}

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
