// Estimates what a case will cost kernelgate itself, so that one that is too large is skipped with
// a reason and does not exhaust the machine.
#pragma once

#include "tensor/layout.hpp"

namespace kg {

struct Case;

// An estimate of the most bytes that a case's tensors take at once, with all their copies.
double memory_needed(const Case& one);

// Why kernelgate's own share of the case is too much for this machine; empty when it is not.
std::string why_too_large(const Case& one);

}  // namespace kg
