/* Appends this step's keys and values to the cache, and attends by online softmax. Dense f32. */
#include <kernelgate/kernel.h>
#include <math.h>
#include <string.h>

static void attend(const float* q, const float* keys, const float* values, int64_t seen,
                   int64_t dim, float* restrict out) {
  float top = -INFINITY;
  float total = 0;
  memset(out, 0, dim * sizeof *out);
  for (int64_t t = 0; t < seen; ++t) {
    float score = 0;
    for (int64_t d = 0; d < dim; ++d) score += q[d] * keys[t * dim + d];
    score /= sqrtf((float)dim);
    const float shrink = score > top ? expf(top - score) : 1;
    const float weight = score > top ? 1 : expf(score - top);
    top = score > top ? score : top;
    total = total * shrink + weight;
    for (int64_t d = 0; d < dim; ++d) out[d] = out[d] * shrink + weight * values[t * dim + d];
  }
  for (int64_t d = 0; d < dim; ++d) out[d] /= total;
}

static float* floats(const kg_call* call, const char* name) {
  return call->tensor(call, name)->data;
}

int append_and_attend(const kg_call* call) {
  const int64_t* shape = call->tensor(call, "k_cache")->shape;
  const int64_t heads = shape[0], length = shape[1], dim = shape[2];
  const int64_t position = (int64_t)call->number(call, "position", 0);
  const int64_t count = (int64_t)call->number(call, "count", 1);
  for (int64_t head = 0; head < heads; ++head) {
    float* keys = floats(call, "k_cache") + head * length * dim;
    float* values = floats(call, "v_cache") + head * length * dim;
    for (int64_t at = position; at < position + count; ++at) {
      const int64_t row = (at * heads + head) * dim;
      memcpy(keys + at * dim, floats(call, "k") + row, dim * sizeof *keys);
      memcpy(values + at * dim, floats(call, "v") + row, dim * sizeof *values);
      attend(floats(call, "q") + row, keys, values, at + 1, dim, floats(call, "out") + row);
    }
  }
  return KG_OK;
}
