#include "oracle/screening.hpp"

#include <algorithm>
#include <cmath>

#include "judge/code_intervals.hpp"
#include "ops/custom.hpp"
#include "ops/gradients.hpp"
#include "oracle/spread.hpp"

namespace kg {
namespace {

bool is_clean(const Judgement& judgement) {
  return of_side(Side::candidate, judgement.seen).empty();
}

std::vector<double> values_of(std::span<const Expected> elements) {
  std::vector<double> values(elements.size());
  std::ranges::transform(elements, values.begin(), &Expected::value);
  return values;
}

struct Freed {
  int64_t all = 0;
  int64_t chaotic = 0;  // the rest are merely negligible, as a softmax's tail is
};

// Where rounding can swamp a result, as in a nearly singular solve, an algorithm may break down.
Freed free_ill_conditioned(std::vector<Expected>& elements) {
  Freed freed;
  const std::vector<double> values = values_of(elements);
  const double typical = typical_size(values);
  const double negligible = roundoff(DType::f32) * std::min(largest_size(values), 1.0);
  for (Expected& element : elements) {
    const double size = std::max(typical, std::abs(element.value));
    if (element.value == 0 || !(2 * std::sqrt(element.careful.noise) > size) ||
        std::isnan(element.value))
      continue;
    ++freed.all;
    freed.chaotic += std::sqrt(element.careful.noise) > negligible ? 1 : 0;
    element = {NAN};
  }
  return freed;
}

}  // namespace

Screening::Screening(const Problem& problem, Reference reference, Scope scope, MakeJudge make_judge,
                     std::function<const Tensors&()> plain,
                     std::function<std::optional<GrossFaults>()> gross)
    : problem_(problem),
      reference_(std::move(reference)),
      scope_(scope),
      make_judge_(std::move(make_judge)),
      plain_(std::move(plain)),
      gross_(std::move(gross)) {}

void Screening::screen(const TensorSpec& spec, std::span<const int64_t> rows,
                       std::vector<Expected>& elements) {
  const int64_t infinite =
      std::ranges::count_if(elements, [](const Expected& one) { return std::isinf(one.value); });
  const double largest =
      is_floating(spec.layout.dtype) ? info(spec.layout.dtype).largest / 2 : INFINITY;
  for (Expected& element : elements) {
    const bool is_bounded = scope_ == Scope::sums || scope_ == Scope::finiteness;
    if (scope_ == Scope::nan || (is_bounded && !(std::abs(element.value) < largest)) ||
        (scope_ == Scope::elementwise && std::isinf(element.value)) ||
        (scope_ == Scope::finiteness && (spec.tolerance || element.is_exact)))
      element = {.value = NAN, .carries_nan = element.carries_nan};
    if (scope_ == Scope::finiteness) element.careful.drift = largest / 2;
  }
  if (scope_ == Scope::sums) {
    const double place = Precision(problem_, spec.layout.dtype).arithmetic;
    const double noise = place * place * mean_square(values_of(elements));
    for (Expected& element : elements) element.careful.noise += noise;
  }
  if (leniency_ == Leniency::none) return;
  int64_t& broken = broken_down_[spec.name];
  int64_t& chaotic = chaotic_[spec.name];
  const Freed freed = free_ill_conditioned(elements);
  chaotic = std::max(chaotic, freed.chaotic);
  broken = std::max(broken, infinite + freed.all);
  if (witnesses_.empty()) return;
  const RowView view(spec.layout.shape, sampling_of(problem_, spec));
  const Standard standard(problem_, {.layout = spec.layout});
  std::vector<std::vector<double>> theirs;
  theirs.reserve(witnesses_.size());
  for (const Tensors* witness : witnesses_)
    theirs.push_back(JudgedOutput(spec, *witness).read(view, rows, elements));
  for (size_t i = 0; i < elements.size(); ++i) {
    const auto fails = [&](const std::vector<double>& got) {
      return (leniency_ == Leniency::gross || !std::isfinite(got[i] + elements[i].value)) &&
             standard.overshoot(Level::loose, elements[i], got[i]) > gross_overshoot;
    };
    if (is_floating(spec.layout.dtype) && std::ranges::all_of(theirs, fails)) elements[i] = {NAN};
  }
}

Reference Screening::screened(bool refines) {
  Reference reference = reference_;
  if (!refines) reference.refine = nullptr;
  reference.rows = [this](const RowsByOutput& wanted) {
    ExpectedByOutput truth = reference_.rows(wanted);
    for (auto& [name, elements] : truth) screen(problem_.tensor(name), wanted.at(name), elements);
    return truth;
  };
  return reference;
}

bool Screening::is_in_domain() {
  bool has_any = false;
  bool is_masked = true;
  for (const Truth* sample : first_judge_.emplace(make_judge_(screened(false))).samples()) {
    int64_t finite = 0;
    for (const Expected& element : sample->elements) {
      has_any = has_any || !std::isnan(element.value) || element.carries_nan;
      is_masked = is_masked && element.value < INFINITY;
      finite += std::isfinite(element.value) ? 1 : 0;
    }
    // An op that only hands infinities on has no use for them.
    is_masked = is_masked && 7 * finite >= std::ssize(sample->elements);
  }
  return has_any && (is_masked || scope_ != Scope::masked);
}

void Screening::find_witnesses(const Tensors* original) {
  witnesses_.clear();
  if (original != nullptr) witnesses_.push_back(original);
  if (!plain_().empty()) witnesses_.push_back(&plain_());
}

std::vector<std::string> Screening::outputs_without_a_witness() {
  leniency_ = Leniency::gross;
  std::vector<std::string> names;
  for (const TensorSpec& spec : problem_.tensors) {
    if (spec.is_written()) names.push_back(spec.name);
  }
  for (const Tensors* witness : witnesses_) {
    const Observations faults = of_side(
        Side::original, make_judge_(screened(false)).judge(*witness, witness, Effort::quick).seen);
    std::erase_if(names, [&](const std::string& name) {
      return std::ranges::count(faults, name, &Observation::output) == 0;
    });
  }
  return names;
}

Observations Screening::gross_faults(const Tensors& candidate) {
  const std::optional<GrossFaults> gross = gross_();
  if (!gross) return {};
  Observations faults =
      make_judge_(gross->widened(screened(false))).judge(candidate, nullptr, Effort::quick).seen;
  std::erase_if(faults, [&](const Observation& seen) {
    // Where some elements are chaotic, several times as many may be so in f32 alone.
    const int64_t excused =
        seen.kind == FindingKind::non_finite ? broken_down_[seen.output] : chaotic_[seen.output];
    return !gross->counts(seen) || (excused > 0 && seen.wrong_elements <= 8 * excused);
  });
  return faults;
}

// Each stage excuses more, and costs more, so it runs only if the candidate still seems wrong:
// first the budgets are measured, then elements that the witnesses get wrong too are left out, and
// then outputs that no witness gets right. With no witness, only gross faults count.
Judgement Screening::judge(const Tensors& candidate, const Tensors* original) {
  // Most kernels are within a rounding of the truth, or are the plain computation itself.
  if (is_clean(first_judge_.value().judge(candidate, nullptr, Effort::quick))) return {};
  find_witnesses(original);
  if (!plain_().empty() && all_same_bits(plain_(), candidate)) return {};

  leniency_ = Leniency::overflow;
  Judgement judgement = make_judge_(screened(true)).judge(candidate, original, Effort::quick);
  if (is_clean(judgement)) return judgement;
  if (witnesses_.empty()) {
    const Observations gross = gross_faults(candidate);
    for (Observation& seen : judgement.seen) {
      if (std::ranges::count(gross, seen.output, &Observation::output) == 0)
        seen.circumstance = Circumstance::unwitnessed;
    }
    return judgement;
  }
  const std::vector<std::string> unwitnessed = outputs_without_a_witness();
  judgement = make_judge_(screened(false)).judge(candidate, original, Effort::quick);
  const auto erased = std::erase_if(judgement.seen, [&](const Observation& seen) {
    // A breakdown spreads further in one algorithm than in another.
    const bool has_spread = scope_ == Scope::sums && seen.kind == FindingKind::non_finite &&
                            seen.wrong_elements <= broken_down_[seen.output];
    return has_spread || std::ranges::count(unwitnessed, seen.output) > 0;
  });
  is_dropped_ = erased > 0 && is_clean(judgement);
  return judgement;
}

void Screening::screen_faults(Observations& faults, const Tensors* original) {
  find_witnesses(original);
  const auto is_right = [&](const Tensors* witness) {
    return !make_judge_(screened(true))
                .judge(*witness, witness, Effort::thorough)
                .original_is_wrong;
  };
  if (witnesses_.empty()) {
    for (Observation& fault : faults) fault.circumstance = Circumstance::unwitnessed;
    return;
  }
  is_dropped_ = std::ranges::none_of(witnesses_, is_right);
  if (is_dropped_) faults.clear();
}

}  // namespace kg
