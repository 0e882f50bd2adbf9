// Loads and calls compiled kernels through host.h, the same interface that the Python worker
// implements.
#pragma once

#include "worker/host.h"

namespace kg {

// For kernels in shared libraries. It calls the one that was loaded last.
const kg_host& native_host();

}  // namespace kg
