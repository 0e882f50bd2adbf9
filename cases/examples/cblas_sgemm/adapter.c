/* Calls an existing function that has a signature of its own. */
#include <cblas.h>
#include <kernelgate/kernel.h>

/* A matrix as BLAS wants it: stored by rows or by columns, with a leading dimension. */
typedef struct {
  enum CBLAS_TRANSPOSE transpose;
  int leading;
} Storage;

static int find_storage(const kg_tensor* matrix, Storage* storage) {
  for (int inner = 1; inner >= 0; --inner) {
    const int64_t leading = matrix->strides[1 - inner];
    if (matrix->strides[inner] == 1 && leading >= matrix->shape[inner] && leading > 0) {
      *storage = (Storage){inner == 1 ? CblasNoTrans : CblasTrans, (int)leading};
      return matrix->dtype.code == KG_FLOAT && matrix->dtype.bits == 32;
    }
  }
  return 0;
}

int sgemm(const kg_call* call) {
  const kg_tensor* a = call->tensor(call, "a");
  const kg_tensor* b = call->tensor(call, "b");
  const kg_tensor* out = call->tensor(call, "out");
  Storage as, bs, outs;
  if (!find_storage(a, &as) || !find_storage(b, &bs) || !find_storage(out, &outs) ||
      outs.transpose == CblasTrans) {
    return KG_UNSUPPORTED;
  }
  cblas_sgemm(CblasRowMajor, as.transpose, bs.transpose, (int)a->shape[0], (int)b->shape[1],
              (int)a->shape[1], 1.0f, a->data, as.leading, b->data, bs.leading, 0.0f, out->data,
              outs.leading);
  return KG_OK;
}
