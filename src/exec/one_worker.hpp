// A card in exclusive-process mode admits one process, which must then hold all of a case's
// kernels.
#pragma once

#include "exec/kernels.hpp"

namespace kg {

// Why one of them might run the other's code or settings in a shared process; empty if it cannot.
std::string why_apart(const Kernel& first, const Kernel& second);

// The first kernel's, with what the others need to load there.
Loadable loadable_for_all(Loadable first, std::span<const Kernel* const> kernels);

}  // namespace kg
