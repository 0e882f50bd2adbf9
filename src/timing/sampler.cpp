#include "timing/sampler.hpp"

namespace kg {

void Sampler::fail(Side side, Observation seen) {
  seen.side = side;
  throw TimedFault{std::move(seen)};
}

void Sampler::weigh(Side side, const Recheck& found) const {
  if (found.is_wrong()) fail(side, found.seen.front());
  if (found.seen.empty() || side == Side::original ||
      has_kind(exam_.evidence.seen, FindingKind::nondeterministic))
    return;
  if (exam_.policy.is_fault(found.seen.front())) fail(side, found.seen.front());
  exam_.evidence.add(found.seen, "timing");
}

}  // namespace kg
