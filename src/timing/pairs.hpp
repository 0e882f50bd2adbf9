// Times the two sides back to back, so that a busy neighbour or a change of clock speed meets both
// alike.
#pragma once

#include "timing/sampler.hpp"

namespace kg {

// A sample for each phase, and the whole last. There are none if the device throttled.
using Pair = std::vector<TimingSample>;

// A side's stream cannot be held for a sample of `inner` calls.
struct CannotHold {
  Side side;
  int64_t inner;
};

// Takes a sample from each side in turn. Going first has an effect, so of every two pairs each side
// leads one, in random order.
class Pairs {
 public:
  Pairs(Oracle& oracle, Sampler& sampler, Random& random, const Timing& timing)
      : oracle_(oracle), sampler_(sampler), random_(random), timing_(timing) {}

  // Throws CannotHold.
  Pair take();
  int64_t count() const { return count_; }
  // Makes the next two pairs such a couple.
  void start_couple() { next_leader_.reset(); }
  // Null unless each pair gets new ones.
  std::unique_ptr<Trial> new_values();

 private:
  std::vector<Side> next_order();

  Oracle& oracle_;
  Sampler& sampler_;
  Random& random_;
  const Timing& timing_;
  int64_t count_ = 0;
  int64_t unheld_count_ = 0;
  std::optional<Side> next_leader_;
};

}  // namespace kg
