#include "oracle/call_trial.hpp"

#include <algorithm>

#include "exec/helpers.hpp"
#include "judge/bits.hpp"
#include "judge/code_intervals.hpp"
#include "judge/policy.hpp"
#include "ops/gradients.hpp"
#include "ops/registry.hpp"

namespace kg {
namespace {

class CallTrial final : public Trial {
 public:
  explicit CallTrial(TrialSetup setup) : Trial(std::move(setup)) { start_judge(); }

  bool take(Side side, const Step& /*step*/, const Tensors& outputs) override {
    // An untouched kernel gives the other side's bits, and one copy then serves both.
    const Tensors* other = result(side == Side::candidate ? Side::original : Side::candidate);
    const bool is_same = other != nullptr && all_same_bits(outputs, *other);
    keep(side, is_same ? *other : clone_all(outputs));
    return true;
  }

  const Tensors* result(Side side) const override {
    const auto found = results_.find(side);
    return found != results_.end() ? &found->second : nullptr;
  }

  bool can_judge() const override {
    return judge_->has_reference() || result(Side::original) != nullptr;
  }

  bool needs_original() const override { return screening_ || !judge_->sees_everything(); }

  bool is_in_domain() override { return !screening_ || screening_->is_in_domain(); }
  bool is_dropped() const override { return screening_ && screening_->is_dropped(); }
  void screen(Observations& faults) override {
    if (screening_) screening_->screen_faults(faults, judged(Side::original));
  }

  Judgement judge() override {
    const Tensors* ours = judged(Side::candidate);
    const Tensors* theirs = judged(Side::original);
    if (setup_.declared == nullptr) return ours != nullptr ? judge_declared(*ours) : Judgement();
    if (screening_) return ours != nullptr ? judge_generic(*ours, theirs) : Judgement();
    if (ours != nullptr) {
      Judgement judgement = judge_->judge(*ours, theirs, Effort::quick);
      add_gaps(*ours, judgement);
      return judgement;
    }
    if (theirs == nullptr) return {};
    Judgement alone = judge_->judge(*theirs, theirs, Effort::quick);
    alone.seen = of_side(Side::original, std::move(alone.seen));
    return alone;
  }

  Observations bit_differences() const override {
    if (results_.size() < 2 || setup_.generic == Scope::nan) return {};
    const Tensors& ours = results_.at(Side::candidate);
    const Tensors& theirs = results_.at(Side::original);
    if (all_same_bits(ours, theirs)) return {};
    return {{FindingKind::not_bitwise, "it is not the original bit for bit: " +
                                           describe_difference(problem(), ours, theirs)}};
  }

  std::string advice() const override {
    if (is_custom(*problem().op) || problem().accumulate != Accumulate::f32) return "";
    const auto would_pass_with = [&](Accumulate other) {
      return is_careful_for(other) && !is_careful_for(Accumulate::f32);
    };
    const auto reads_fp8 = [](const TensorSpec& spec) {
      return spec.is_read() && spec.part_of.empty() && is_floating(spec.layout.dtype) &&
             bits_of(spec.layout.dtype) == 8;
    };
    if (std::ranges::any_of(problem().tensors, reads_fp8)) {
      return would_pass_with(Accumulate::fp8_tensor_core)
                 ? "\nfp8 tensor cores may err this much; \"accumulate\": \"fp8_tensor_core\" "
                   "allows them"
                 : "";
    }
    return problem().dtype() == DType::f32 && would_pass_with(Accumulate::tf32)
               ? "\ntf32 products would err this much; \"accumulate\": \"tf32\" allows them"
               : "";
  }

  Recheck recheck(Side side, const Step& /*step*/, const Tensors& outputs) override {
    const Tensors* first = result(side);
    if (first != nullptr && all_same_bits(outputs, *first)) return {};
    Recheck later{.outputs = clone_all(outputs)};
    const Tensors* original = judged(Side::original);
    const Tensors* witness = original != nullptr ? original : judged(Side::candidate);
    judge_->check_every_row(0);
    later.seen = judge_->judge(to_judged(later.outputs), witness, Effort::quick).seen;
    // Only an original is a measure of how precise a repeat must be, and only the candidate's.
    const bool any_precision = original == nullptr || side == Side::original;
    std::erase_if(later.seen, [&](const Observation& seen) {
      return !Policy().is_fault(seen) ||
             (any_precision && seen.kind == FindingKind::precision_loss);
    });
    if (!later.seen.empty()) return later;
    if (first == nullptr) {
      keep(side, later.outputs);
    } else {
      later.seen = {{.kind = FindingKind::nondeterministic,
                     .message = "a repeat is within budget but not the same: " +
                                describe_difference(problem(), later.outputs, *first),
                     .circumstance = Circumstance::within_budget}};
    }
    return later;
  }

  Tensors failure_tensors(const Tensors* later) const override {
    return call_tensors(inputs(), later != nullptr ? later : result(Side::candidate),
                        result(Side::original), judge_.value(), judged(Side::original));
  }

 private:
  const CallTrial& declared() const { return dynamic_cast<const CallTrial&>(*setup_.declared); }

  Tensors to_judged(const Tensors& outputs) const {
    return judged_values(problem(), inputs(), outputs, setup_.is_probe());
  }

  void keep(Side side, const Tensors& outputs) {
    results_[side] = outputs;
    judged_[side] = to_judged(outputs);
  }

  const Tensors* judged(Side side) const {
    return judged_.contains(side) ? &judged_.at(side) : nullptr;
  }

  Judge judge_for(Reference reference) {
    Judge judge(logical_, std::move(reference), setup_.seed);
    if (setup_.declared != nullptr)
      judge.follow(declared().judge_.value(), setup_.carries_tolerances);
    if (setup_.sources.witness) judge.set_witness([this]() -> auto& { return witness(); });
    return judge;
  }

  void start_screening() {
    screening_.emplace(
        logical_, reference_, setup_.generic.value(),
        std::bind_front(&CallTrial::judge_for, this), [this]() -> auto& { return witness(); },
        std::bind_front(&CallTrial::gross_faults, this));
  }

  // Nothing counts as gross unless the reference's own roundings have been measured, which they
  // cannot be if it uses several threads or a GPU.
  std::optional<GrossFaults> gross_faults() const {
    if (!setup_.sources.hints().shows_all_roundings) return std::nullopt;
    return GrossFaults(
        logical_, declared().logical_inputs(), logical_inputs(),
        [this](const Tensors& other) { return values_at({}, other, "stretched"); },
        setup_.sources.has_jumps);
  }

  void start_judge() {
    reference_ = reference_at({}, inputs());
    judge_.emplace(judge_for(reference_));
    if (setup_.generic) start_screening();
    if (setup_.declared == nullptr) judge_->check_every_row(1);
    if (setup_.scored_otherwise == nullptr) return;
    for (const OutputRecord& output : setup_.scored_otherwise->outputs) {
      if (output.metrics.rows_checked > 0)
        judge_->sample_rows(output.name, output.metrics.rows_sampled);
    }
  }

  const Tensors& witness() {
    if (!witness_)
      save("witness", {}, witness_.emplace(setup_.sources.witness(logical_, {}, logical_inputs())));
    return *witness_;
  }

  Judgement judge_declared(const Tensors& ours) {
    const Tensors* theirs = judged(Side::original);
    const Effort effort = setup_.scored_otherwise != nullptr ? Effort::none : Effort::thorough;
    Judgement judgement;
    try {
      judgement = judge_->judge(ours, theirs, effort);
    } catch (const HelperFailed& failure) {
      const Observation& fault = failure.fault();
      const bool gave_up =
          fault.circumstance == Circumstance::unsupported || is_exhaustion(fault.kind);
      if (!gave_up || theirs == nullptr || !setup_.definition.reference) throw;
      *setup_.sources.record = {.kind = "original", .fallback = failure.what()};
      // From now on, in every trial, the original stands in for it.
      setup_.sources.reference = nullptr;
      setup_.sources.witness = nullptr;
      if (setup_.saving != nullptr) setup_.saving->reference_calls.clear();
      start_judge();
      judgement = judge_->judge(ours, theirs, effort);
      judgement.remarks.push_back(
          {.kind = FindingKind::reference_unavailable,
           .message = fmt::format("compared with the original alone, since {}", failure.what()),
           .circumstance = fault.circumstance});
    }
    std::ranges::move(judge_->insensitivity(theirs != nullptr),
                      std::back_inserter(judgement.remarks));
    if (setup_.scored_otherwise == nullptr) add_gaps(ours, judgement);
    metrics_ = judgement.metrics;
    setup_.saving = nullptr;  // later calls may measure further, but the report is of this one
    return judgement;
  }

  Judgement judge_generic(const Tensors& ours, const Tensors* theirs) {
    Judgement judgement = screening_.value().judge(ours, theirs);
    const auto counts_ulps = [](const TensorSpec& spec) {
      return spec.tolerance && spec.tolerance->ulp;
    };
    // A witness that misses a bound in last places can still speak to a gross fault.
    if (is_dropped() && std::ranges::any_of(logical_.tensors, counts_ulps)) {
      for (TensorSpec& spec : logical_.tensors) {
        if (counts_ulps(spec)) spec.tolerance.reset();
      }
      start_screening();
      if (is_in_domain()) judgement = screening_.value().judge(ours, theirs);
      std::erase_if(judgement.seen, [](const Observation& seen) {
        return seen.kind == FindingKind::precision_loss;
      });
    }
    for (Observation& seen : judgement.seen) {
      if (seen.kind != FindingKind::mismatch) continue;
      if (setup_.is_within_range && seen.circumstance == Circumstance::unwitnessed)
        seen.circumstance = Circumstance::none;
      if (declared().needs_tolerance_for(seen.output))
        seen.circumstance = Circumstance::approximate;
    }
    return judgement;
  }

  // Whether the candidate has passed there only thanks to a bound on its error that was set by
  // hand.
  bool needs_tolerance_for(const std::string& output) const {
    const std::optional<Tolerance>& given = logical_.tensor(output).tolerance;
    if (!given || given->exact || given->ulp) return false;
    if (!outside_budget_) {
      Problem strict = logical_;
      for (TensorSpec& spec : strict.tensors) spec.tolerance.reset();
      outside_budget_ = Judge(strict, reference_, setup_.seed)
                            .judge(*judged(Side::candidate), nullptr, Effort::quick)
                            .seen;
    }
    return std::ranges::count(*outside_budget_, output, &Observation::output) > 0;
  }

  // For outputs that have next to no truth.
  void add_gaps(const Tensors& ours, Judgement& judgement) const {
    std::map<std::string, Coverage> coverage;
    judge_->add_coverage(ours, coverage);
    for (const auto& [name, one] : coverage)
      std::ranges::move(one.gap(name, !is_custom(*problem().op)),
                        std::back_inserter(judgement.remarks));
  }

  // Whether the candidate's sampled rows are inside the tight budget for such sums.
  bool is_careful_for(Accumulate accumulate) const {
    Problem other = logical_;
    other.accumulate = accumulate;
    const Tensors& outputs = judged_.at(Side::candidate);
    // As their own original, the outputs draw no rows beyond the sample.
    const Judgement judgement = Judge(other, {reference_of(other, logical_inputs())}, 0)
                                    .judge(outputs, &outputs, Effort::quick);
    return std::ranges::all_of(judgement.metrics, [](const auto& entry) {
      const std::optional<Comparison>& truth = entry.second.candidate_vs_fp64_sample;
      return truth && truth->tight_score.value_or(2) <= 1;
    });
  }

  Reference reference_;
  std::optional<Judge> judge_;
  mutable std::optional<Observations> outside_budget_;
  std::optional<Screening> screening_;
  std::optional<Tensors> witness_;
  std::map<Side, Tensors> results_;
  std::map<Side, Tensors> judged_;
};

}  // namespace

std::unique_ptr<Trial> call_trial(TrialSetup setup) {
  return std::make_unique<CallTrial>(std::move(setup));
}

}  // namespace kg
