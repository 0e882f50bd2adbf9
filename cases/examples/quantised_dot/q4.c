/* A matrix of 4-bit weights times a vector. All tensors are dense. */
#include <kernelgate/kernel.h>
#include <math.h>

enum { BLOCK = 32, HALF = BLOCK / 2 };

/* Weight i is scale * (nibble - 8): low nibbles first, then high ones. */
typedef struct {
  float scale;
  uint8_t nibbles[HALF];
} Block;

static int level(const Block* block, int i) {
  return (i < HALF ? block->nibbles[i] & 15 : block->nibbles[i - HALF] >> 4) - 8;
}

static void* data(const kg_call* call, const char* name) { return call->tensor(call, name)->data; }
static int64_t rows(const kg_call* call) { return (int64_t)call->number(call, "rows", 0); }
static int64_t blocks(const kg_call* call) { return (int64_t)call->number(call, "k", 0) / BLOCK; }

/* Random bytes would make scales of NaN and 1e38. */
int generate(const kg_call* call) {
  Block* weights = data(call, "weights");
  uint64_t random = (uint64_t)call->number(call, "seed", 0);
  for (int64_t b = 0; b < rows(call) * blocks(call); ++b) {
    for (int i = 0; i < HALF; ++i) {
      random = random * 6364136223846793005u + 1442695040888963407u;
      weights[b].nibbles[i] = (uint8_t)(random >> 56);
    }
    weights[b].scale = 0.01f + (float)(random >> 32 & 255) / 2560;
  }
  return KG_OK;
}

/* Floating tensors arrive as f64. The sum of absolute terms sets each element's error budget. */
int reference(const kg_call* call) {
  const Block* block = data(call, "weights");
  const double* x = data(call, "x");
  double* out = data(call, "out");
  double* out_scale = data(call, "out_scale");
  for (int64_t row = 0; row < rows(call); ++row) {
    out[row] = out_scale[row] = 0;
    for (int64_t b = 0, count = blocks(call); b < count; ++b, ++block) {
      for (int i = 0; i < BLOCK; ++i) {
        const double term = (double)block->scale * level(block, i) * x[b * BLOCK + i];
        out[row] += term;
        out_scale[row] += fabs(term);
      }
    }
  }
  return KG_OK;
}

/* Keeps one sum for each lane, which the compiler turns into vector instructions. */
int dot(const kg_call* call) {
  const Block* block = data(call, "weights");
  const float* x = data(call, "x");
  float* out = data(call, "out");
  const int64_t count = blocks(call);
  for (int64_t row = 0, end = rows(call); row < end; ++row) {
    float lanes[HALF] = {0};
    for (const float* part = x; part < x + count * BLOCK; part += BLOCK, ++block) {
      for (int i = 0; i < HALF; ++i) {
        lanes[i] += block->scale * ((float)level(block, i) * part[i] +
                                    (float)level(block, i + HALF) * part[i + HALF]);
      }
    }
    out[row] = 0;
    for (int i = 0; i < HALF; ++i) out[row] += lanes[i];
  }
  return KG_OK;
}
