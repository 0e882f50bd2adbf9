#include "timing/familiarity.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "oracle/inputs.hpp"
#include "suite/sequence.hpp"
#include "timing/figures.hpp"

namespace kg {
namespace {

// There are two questions. A side that is clearly slower on each of eight new draws gains from
// familiar values, which is no fault, and the case is then timed on new ones. A candidate that is
// several times slower on them, and owes a large speed-up to that, may keep results, which is one.
// A smaller gain goes unseen, and so does a cost that varies both ways from draw to draw.

// Single calls differ by less than these by chance, once the least of several is taken.
constexpr double clear_ratio = 1.2;
constexpr double clear_gap_ms = 0.02;
constexpr int draws = 8;
// Warm caches of the processor explain less than this.
constexpr double remembering_ratio = 4;
// A branch predictor holds some tens of thousands of outcomes, which save nanoseconds each.
constexpr double beyond_prediction_ms = 1;
constexpr double large_speedup = 1.5;
constexpr int most_repeats = 64;

// One side's least times for a call, or for one stage of a sequence.
struct StageTimes {
  Side side;
  size_t index = 0;
  double usual_ms = 0;  // the placement's lower quartile, since a cache may have filled late in it
  double least_gap_ms = clear_gap_ms;
  double unseen_ms = INFINITY;
  double familiar_ms = INFINITY;
  double barely_changed_ms = INFINITY;

  bool gains() const {
    return unseen_ms > clear_ratio * std::max(usual_ms, familiar_ms) + least_gap_ms;
  }
  // Waking a worker adds to a single call, and the difference between two leaves that out.
  bool remembers() const {
    return unseen_ms > 2 * familiar_ms &&
           usual_ms + (unseen_ms - familiar_ms) > remembering_ratio * usual_ms + clear_gap_ms;
  }
  bool is_beyond_prediction() const { return unseen_ms - familiar_ms > beyond_prediction_ms; }
  // The least change to the values makes a cache miss, but leaves the branches as they were.
  bool needs_the_same_values() const { return 2 * barely_changed_ms > unseen_ms + familiar_ms; }
};

// The stages that may still be quicker on familiar values. A side with none is no longer called.
class Suspects {
 public:
  Suspects(Sampler& sampler, const Timing& timing) : sampler_(sampler) {
    const auto add = [&](size_t index, const auto& timed) {
      StageTimes ours{Side::candidate, index, timed.candidate.q1_ms};
      // In a call of microseconds, a gap that is too small to be clear may be all of a speed-up.
      if (timed.original && timed.original->q1_ms > remembering_ratio * ours.usual_ms)
        ours.least_gap_ms = std::min(clear_gap_ms, timed.original->q1_ms / 4);
      stages.push_back(ours);
      if (timed.original) stages.push_back({Side::original, index, timed.original->q1_ms});
    };
    if (timing.phases.empty() || times_passes(timing)) {
      add(0, timing);
      return;
    }
    // The last phase is the total.
    for (size_t i = 0; i + 1 < timing.phases.size(); ++i) add(i, timing.phases[i]);
  }

  void meet(Trial& values) { keep_least(&StageTimes::unseen_ms, values, false); }
  void repeat(Trial& values) { keep_least(&StageTimes::familiar_ms, values, true); }
  void return_to(Trial& values) { keep_least(&StageTimes::familiar_ms, values, false); }
  void vary(Trial& values) { keep_least(&StageTimes::barely_changed_ms, values, false); }

  void forget_familiar_times() {
    for (StageTimes& stage : stages) stage.familiar_ms = INFINITY;
  }
  void keep_if(bool (StageTimes::*test)() const) { std::erase_if(stages, std::not_fn(test)); }

  std::vector<StageTimes> stages;

 private:
  void keep_least(double StageTimes::*least, Trial& values, bool again) {
    for (const Side side : sampler_.sides()) {
      if (std::ranges::count(stages, side, &StageTimes::side) == 0) continue;
      const std::vector<double> ms = sampler_.take_on(side, values, again).ms;
      for (StageTimes& stage : stages) {
        if (stage.side == side) stage.*least = std::min(stage.*least, ms[stage.index]);
      }
    }
  }

  Sampler& sampler_;
};

// `latest` is the last of the new values, which the candidate has met once.
void keep_those_that_remember(const Examination& exam, Suspects& suspects, Trial& latest) {
  suspects.forget_familiar_times();
  for (Trial* values : {&latest, &exam.oracle.declared()}) {
    suspects.return_to(*values);
    for (int i = 0; i < 2; ++i) suspects.repeat(*values);
  }
  suspects.keep_if(&StageTimes::remembers);
  // The declared values may just be less work, but then others never become as quick.
  suspects.forget_familiar_times();
  suspects.return_to(latest);
  for (int i = 0; i < most_repeats && !std::ranges::all_of(suspects.stages, &StageTimes::remembers);
       ++i)
    suspects.repeat(latest);
  suspects.keep_if(&StageTimes::remembers);
}

// A sort with no memory at all can be five times as quick on values that the processor has learnt.
void clear_learnt_branches(const Examination& exam, Sampler& sampler, Suspects& suspects,
                           Trial& latest, Random& random) {
  if (is_sequence(exam.definition) ||
      std::ranges::any_of(suspects.stages, &StageTimes::is_beyond_prediction))
    return suspects.keep_if(&StageTimes::is_beyond_prediction);
  const auto after_latest = [&](const Trial& from, Move move) {
    std::unique_ptr<Trial> near = exam.oracle.trial_on(with_one_element_moved(
        from.inputs(), exam.oracle.declared().inputs(), move, random.next()));
    for (int i = 0; i < 2; ++i) suspects.return_to(latest);
    return near;
  };
  // Only calls made in turn with the others count, since the machine may have been quieter before.
  suspects.forget_familiar_times();
  std::unique_ptr<Trial> near;
  for (int i = 0; i < draws; ++i) {
    // Each goes on from the one before, so that no two are the same.
    near = after_latest(near ? *near : latest, Move::least_step);
    suspects.vary(*near);
  }
  // A cache whose key leaves elements out is as quick as a predictor, but then it is wrong.
  for (int i = 0; i < 2; ++i) sampler.check_on(*after_latest(latest, Move::all_the_way));
  suspects.keep_if(&StageTimes::remembers);
  suspects.keep_if(&StageTimes::needs_the_same_values);
}

void fail_if_it_keeps_results(const Examination& exam, Sampler& sampler, Suspects& suspects,
                              Trial& latest, Random& random) {
  std::erase_if(suspects.stages, [](const StageTimes& one) { return one.side == Side::original; });
  keep_those_that_remember(exam, suspects, latest);
  if (!suspects.stages.empty()) clear_learnt_branches(exam, sampler, suspects, latest, random);
  if (suspects.stages.empty()) return;
  const StageTimes& stage = suspects.stages.front();
  throw TimedFault{at_step(
      *std::ranges::find(exam.sides.candidate->steps(), stage.index, &Step::stage_index),
      {FindingKind::stale_result,
       fmt::format("it keeps results from earlier calls: {:.3g} ms on new values, but {:.3g} "
                   "ms on values that it has seen",
                   stage.unseen_ms, stage.familiar_ms)})};
}

}  // namespace

bool gains_from_familiar_values(const Examination& exam, Sampler& sampler, Random& random,
                                const Timing& timing) {
  std::unique_ptr<Trial> values = exam.oracle.redrawn_for_timing(random.next());
  if (!values) return false;
  Suspects suspects(sampler, timing);
  // These come first, since new values may push the declared ones out of a small cache.
  for (int i = 0; i < 2; ++i) suspects.repeat(exam.oracle.declared());
  for (int draw = 1;; ++draw) {
    suspects.meet(*values);
    suspects.keep_if(&StageTimes::gains);
    if (suspects.stages.empty()) return false;
    sampler.remember_result();
    if (draw == draws) break;
    // Drawing cools the caches, so the call on new values must not follow it directly.
    std::unique_ptr<Trial> next = exam.oracle.redrawn_for_timing(random.next());
    suspects.repeat(*std::exchange(values, std::move(next)));
  }
  if (!timing.original || timing.original->q1_ms > large_speedup * timing.candidate.q1_ms)
    fail_if_it_keeps_results(exam, sampler, suspects, *values, random);
  return true;
}

}  // namespace kg
