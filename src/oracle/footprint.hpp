#pragma once

#include "tensor/layout.hpp"

namespace kg {

struct Case;

// An arena larger than this is not kept from case to case.
constexpr int64_t most_kept_bytes = 256 << 20;

// Whether only the pages that hold a tensor's elements are touched. Its arena is then too large to
// be kept, so the other pages start as holes.
bool is_sparse(const Layout& layout);

// An estimate of the most bytes that a case's tensors take at once, with all their copies.
double memory_needed(const Case& one);

// Why kernelgate's own share of the case is too much for this machine; empty when it is not.
std::string why_too_large(const Case& one);

}  // namespace kg
