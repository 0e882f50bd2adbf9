// The shipped CUDA kernels as one translation unit: nvcc spends most of its time on the toolkit's
// headers, once for each unit and architecture.
#include "attention_flash.cu"
#include "attention_simple.cu"
#include "elementwise.cu"
#include "matmul.cu"
#include "matmul_cublas.cu"
#include "pairwise_lse.cu"
#include "rows.cu"
