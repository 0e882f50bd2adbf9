// Decodes the inputs that a View cannot address as they are: packed ones, and codes with scales.
#pragma once

#include <kernelgate/kernel.h>

#include <vector>

namespace kg::kernels {

bool needs_decoding(const kg_call* call, const char* name);

// The values in row-major order, as float or double. Throws Unsupported.
template <class T>
std::vector<T> decoded(const kg_call* call, const char* name);

}  // namespace kg::kernels
