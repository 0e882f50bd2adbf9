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
      if (!exam.sides[side].usage().warm) warm_up(side);
    }
  }

  Sample take(Side side) override {
    return run(side, exam_.oracle.declared(), is_checked(side), timing_.clock);
  }
  Sample take_on(Side side, Trial& values, bool /*again*/) override {
    return run(side, values, false, timing_.clock);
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
    for (const Side side : shuffled_sides()) warm_up(side);
  }

 private:
  // A first run loads code and may autotune, which neither a held stream nor a graph allows.
  void warm_up(Side side) { run(side, exam_.oracle.declared(), is_checked(side), "wall"); }

  Sample run(Side side, Trial& trial, bool checked, const std::string& clock) {
    context_.kernels.pause_all();  // thread pools spin while they wait for more work
    // A wrong original has not made all of its own inputs, so it gets the candidate's.
    const LaterRun run = later_run(exam_.sides[side], trial, checked ? side : Side::candidate,
                                   {.clock = clock, .cold = timing_.cache == "cold"}, checked);
    if (!run.call.is_clean()) fail(side, run.call.faults.front());
    weigh(side, run.found);
    Sample sample{run.stage_seconds, run.throttled, run.call.unheld};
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
