#pragma once

#include "worker/host.h"

namespace kg {

// Stands in for a kernel that ran elsewhere. "FILE.safetensors:SIDE" gives, for each output NAME,
// the tensor stored as SIDE.NAME.
const kg_host& stored_outputs_host();

}  // namespace kg
