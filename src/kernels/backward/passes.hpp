#pragma once

#include "kernels/support/backward.hpp"

// The backward passes of the shipped kernels.
namespace kg::kernels {

void attention_backward(Backward& pass);
void attention_threaded_backward(Backward& pass);
void layernorm_backward(Backward& pass);
void logsumexp_backward(Backward& pass);
void matmul_backward(Backward& pass);
void matmul_tiled_backward(Backward& pass);
void rmsnorm_backward(Backward& pass);
void softmax_backward(Backward& pass);
void swiglu_backward(Backward& pass);

}  // namespace kg::kernels
