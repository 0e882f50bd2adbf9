// Tells a kernel's own failure from one that an earlier case in the same worker has caused.
#pragma once

#include "judge/policy.hpp"

namespace kg {

// The side whose trouble in a worker that other cases have used needs a second try, if one's does.
std::optional<Side> side_to_confirm(const Evidence& used, const Policy& policy);

// Whether what those cases have left could account for it.
bool has_suspects(const Evidence& used, Side side, const Policy& policy);

// The evidence to go by, once that side has been tried in a fresh worker too. A clean second try
// clears the candidate only if there is a culprit to name: a race, a read of uninitialised memory
// and a cache that outlives its case all vanish in a fresh worker too.
Evidence reconcile(Evidence used, Evidence fresh, Side side, const Policy& policy);

}  // namespace kg
