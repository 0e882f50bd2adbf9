#include "timing/sampler.hpp"

#include <algorithm>

#include "exec/helpers.hpp"

namespace kg {

void Sampler::fail(Side side, Observation seen) {
  seen.side = side;
  throw TimedFault{std::move(seen)};
}

std::vector<Side> Sampler::shuffled_sides() {
  std::vector<Side> order = sides();
  if (random_.below(2) == 0) std::ranges::reverse(order);
  return order;
}

void Sampler::weigh(Side side, const Recheck& found) const {
  if (found.is_wrong()) fail(side, found.seen.front());
  if (found.seen.empty() || side == Side::original ||
      has_kind(exam_.evidence.seen, FindingKind::nondeterministic))
    return;
  if (exam_.policy.is_fault(found.seen.front())) fail(side, found.seen.front());
  exam_.evidence.add(found.seen, "timing");
}

Observations Sampler::faults_on(Trial& values, const std::function<void(Side)>& give_result) const {
  Judgement judgement;
  try {
    for (const Side side : sides()) {
      if (is_checked(side)) give_result(side);
    }
    if (values.can_judge()) judgement = values.judge();
  } catch (const HelperFailed&) {  // NOLINT(bugprone-empty-catch): the reference refuses them
  }
  context_.kernels.pause_all();
  if (judgement.original_is_wrong) return {};
  Observations faults = of_side(Side::candidate, std::move(judgement.seen));
  // Precision has been settled, and each further draw would be one more chance of a false alarm.
  std::erase_if(faults, [&](const Observation& seen) {
    return !exam_.policy.is_fault(seen) || seen.kind == FindingKind::precision_loss;
  });
  for (Observation& seen : faults) seen.message += "\nthe values were drawn afresh for that call";
  return faults;
}

}  // namespace kg
