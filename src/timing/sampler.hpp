#pragma once

#include "base/random.hpp"
#include "timing/pinning.hpp"
#include "timing/ring.hpp"

namespace kg {

// A timed call went wrong, so no time from this case can be believed.
struct TimedFault {
  Finding finding;
};

struct TimingSetting {
  std::string clock;
  bool cold = false;
  bool paired = false;  // the original is timed too
};

// Takes checked samples from one set of workers. Its methods throw TimedFault.
class Sampler {
 public:
  Sampler(const CaseContext& context, Validation& validation, const TimingSetting& setting,
          uint64_t seed);

  // One sample of `inner` calls from each side, in random order; nothing if the device throttled.
  std::optional<TimingSample> pair(int64_t inner);

  // Looks for results that the candidate keeps by address, or by the values that it has seen.
  void audit_addresses();
  void audit_memory_of_values(double timed_ms);

  // Ends them, so that the next sampler gets fresh ones.
  void retire_workers();

  bool is_threaded() const { return threaded_; }

 private:
  Reply run(Ring& side, SampleRequest request);
  void check(Ring& side, const SampleRequest& request);
  Finding explain(Ring& side, const SampleRequest& request, Trial& trial, Finding wrong);

  const CaseContext& context_;
  Validation& validation_;
  TimingSetting setting_;
  Random random_;
  std::vector<Trial*> held_;  // whose values each input set holds now
  SharedInputs inputs_;
  std::list<Ring> sides_;  // the candidate first
  bool threaded_ = false;
  std::optional<Pinning> pinning_;
  int64_t next_frame_ = 0;
};

}  // namespace kg
