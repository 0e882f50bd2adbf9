#include <numeric>

#include "check/runs.hpp"
#include "timing/sampler.hpp"

namespace kg {
namespace {

class StepSampler final : public Sampler {
 public:
  StepSampler(const CaseContext& context, const Examination& exam, const Timing& timing,
              Random& random)
      : Sampler(context, exam, timing, random) {
    for (const Side side : sides()) {
      if (!exam.sides[side].usage().warm) take(side);
    }
  }

  Sample take(Side side) override { return run(side, exam_.oracle.declared(), is_checked(side)); }
  Sample take_on(Side side, Trial& values, bool /*again*/) override {
    return run(side, values, false);
  }

  void check_on(Trial& values) override {
    const Observations wrong = faults_on(values, [&](Side side) {
      const CallResult call = first_run(exam_.sides[side], values, side);
      if (!call.is_clean()) fail(side, call.faults.front());
    });
    if (!wrong.empty()) fail(Side::candidate, wrong.front());
  }

  std::vector<pid_t> threads(Side side) const override { return exam_.sides[side].threads(); }
  void retire(Side side) override { exam_.sides[side].retire(); }

  void move_to(Placement placement) override {
    for (const Side side : shuffled_sides()) exam_.sides[side].move_to(placement);
    for (const Side side : shuffled_sides()) take(side);
  }

 private:
  Sample run(Side side, Trial& trial, bool checked) {
    context_.kernels.pause_all();  // thread pools spin while they wait for more work
    // A wrong original has not made all of its own inputs, so it gets the candidate's.
    const LaterRun run =
        later_run(exam_.sides[side], trial, checked ? side : Side::candidate,
                  {.clock = timing_.clock, .cold = timing_.cache == "cold"}, checked);
    if (!run.call.is_clean()) fail(side, run.call.faults.front());
    weigh(side, run.found);
    Sample sample{run.stage_seconds, run.throttled};
    for (double& time : sample.ms) time *= 1e3;
    sample.ms.push_back(std::accumulate(sample.ms.begin(), sample.ms.end(), 0.0));
    return sample;
  }
};

}  // namespace

std::unique_ptr<Sampler> step_sampler(const CaseContext& context, const Examination& exam,
                                      const Timing& timing, Random& random) {
  return std::make_unique<StepSampler>(context, exam, timing, random);
}

}  // namespace kg
