#pragma once

#include "ops/gradients.hpp"

// The backward passes that have files in this folder. An op may as well keep its own to itself.
namespace kg {

const Gradients& attention_gradients();
const Gradients& layernorm_gradients();
const Gradients& logsumexp_gradients();
const Gradients& matmul_gradients();
const Gradients& rmsnorm_gradients();
const Gradients& rope_gradients();
const Gradients& softmax_gradients();
const Gradients& swiglu_gradients();

}  // namespace kg
