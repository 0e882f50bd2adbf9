#include "judge/witness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ops/registry.hpp"

namespace kg {
namespace {

constexpr double like_the_witness = 1.5;
// With what the policy adds for a few rows, this is ten at most.
constexpr double widest_margin = 7;

bool is_biased(double bias, const Score& score) { return bias > 1 && bias >= score.spread; }

Observation precision_loss(const Assessment& ours, const Testimony& testimony, const Scores& scores,
                           const std::string& witness_name) {
  Observation seen = ours.explain(Level::tight, "the reference", testimony.right_original);
  seen.scores = scores;
  seen.message +=
      fmt::format("\nit scores {:.3g} where 1 is the limit", ours.score(Level::tight).total());
  if (testimony.witness != nullptr) {
    seen.message +=
        fmt::format(", and {} {:.3g}", scores.witness_is_original ? "the original" : witness_name,
                    testimony.witness->score(Level::tight).total());
  }
  seen.message += R"(; if that is meant, set "accumulate" or "intermediates")";
  return seen;
}

Scores tight_scores(const Assessment& ours, const Testimony& testimony) {
  const Score& score = ours.score(Level::tight);
  Scores scores{.candidate = score.total(),
                .rows = testimony.rows,
                .witness_is_original = testimony.right_original != nullptr,
                .is_biased = is_biased(score.bias, score)};
  if (testimony.witness != nullptr) scores.witness = testimony.witness->score(Level::tight).total();
  return scores;
}

// A witness that rounds between stages scores at random on a budget that does not allow for that,
// so the two are compared on one that does. Nothing if the candidate is of its kind.
std::optional<Scores> beside_staged_witness(const Assessment& ours, const Assessment& witness,
                                            Scores scores) {
  const Score& tight = ours.score(Level::tight);
  const double their_bias = witness.score(Level::tight).bias;
  const Score& loose = ours.score(Level::loose);
  const Score& theirs = witness.score(Level::loose);
  scores.is_biased = is_biased(tight.bias_beyond_staging, tight);
  if (scores.is_biased && tight.bias > like_the_witness * their_bias) {
    scores.candidate = tight.bias;
    scores.witness = their_bias;
  } else if (loose.spread > 10 * theirs.spread) {
    scores.candidate = loose.spread;
    scores.witness = theirs.spread;
  } else if (loose.total() > std::max(0.5, like_the_witness * theirs.total())) {
    scores.candidate = loose.total();
    scores.witness = theirs.total();
  } else {
    return std::nullopt;
  }
  return scores;
}

// Under a tolerance the levels differ only in the jumps that rounding between stages can cross.
Observations beyond_tolerance(const Assessment& ours, const Testimony& testimony) {
  const Level level = ours.is_outside(Level::loose) ? Level::loose : Level::tight;
  if (level == Level::tight && testimony.witness != nullptr) {
    const double theirs = testimony.witness->wrong_share(level);
    const double chance = 3 * std::sqrt(theirs / static_cast<double>(testimony.elements));
    if (ours.wrong_share(level) <= like_the_witness * theirs + chance ||
        testimony.declared_score > 1)
      return {};
  }
  Observation seen = ours.explain(level, "the reference", testimony.right_original);
  if (level == Level::tight) seen.kind = FindingKind::mismatch;
  return {std::move(seen)};
}

}  // namespace

Observation imprecision(const Problem& problem, const Assessment& ours,
                        const Testimony& testimony) {
  Scores scores = tight_scores(ours, testimony);
  const Assessment* witness = testimony.witness;
  // A simple kernel that is wrong, fails or is too slow counts as the most that a careful one could
  // score.
  if (witness != nullptr ? witness->is_outside(Level::loose) : !is_custom(*problem.op))
    scores.witness = 1;
  return precision_loss(ours, testimony, scores,
                        fmt::format("builtin:{}_simple", problem.op->name()));
}

// A measured budget is less sure than a formula, so a candidate within 1.5 times the witness's
// error passes. One that is ten times worse fails. In between it fails too, unless too few elements
// tell.
Observations beyond_measured_budget(const TensorSpec& spec, const Assessment& ours,
                                    const Testimony& given) {
  Testimony testimony = given;
  if (testimony.witness != nullptr && testimony.witness->is_outside(Level::loose))
    testimony.witness = nullptr;
  const Assessment* witness = testimony.witness;
  if (spec.tolerance || testimony.is_exact) return beyond_tolerance(ours, testimony);
  const auto is_like_witness = [&](Level level) {
    return witness != nullptr &&
           ours.score(level).total() <= like_the_witness * witness->score(level).total();
  };
  if (ours.is_outside(Level::loose)) {
    if (is_like_witness(Level::loose)) return {};
    return {ours.explain(Level::loose, "the reference", testimony.right_original)};
  }

  std::optional<Scores> scores = tight_scores(ours, testimony);
  if (witness != nullptr && witness->is_outside(Level::tight)) {
    scores = beside_staged_witness(ours, *witness, *scores);
  } else if (is_like_witness(Level::tight)) {
    scores.reset();
  } else if (witness != nullptr && bits_of(spec.layout.dtype) < 32) {
    scores->witness = std::max(scores->witness.value(), 0.25);  // what one rounding often scores
  }
  if (!scores) return {};
  // A few elements say little. Nor does a probe, of a loss that the declared values have shown.
  const double before = testimony.declared_score.value_or(0);
  const bool is_known = !scores->is_biased && (before > 1 || scores->candidate <= 3 * before);
  const double scatter = 12 / std::sqrt(static_cast<double>(testimony.elements));
  scores->margin = is_known ? widest_margin : std::min(widest_margin, like_the_witness + scatter);
  if (is_known && scores->witness && scores->candidate <= widest_margin * *scores->witness)
    return {};
  return {precision_loss(ours, testimony, *scores, "the reference in working precision")};
}

// `x > 0 ? x : 0` and fmax both lose a NaN. That is a fault where the witness keeps it. If the
// original loses it too it only warns, and if the reference in working precision does, it passes.
Observations swallowed_nan(const TensorSpec& spec, const Assessment& ours, const Tensor* witness,
                           bool witness_is_original) {
  std::vector<int64_t> lost = ours.lost_nans();
  if (witness != nullptr)
    std::erase_if(lost, [&](int64_t position) { return !std::isnan(witness->at(position)); });
  const bool is_shared = lost.empty();
  if (is_shared && !witness_is_original) return {};
  if (is_shared) lost = ours.lost_nans();
  return {{.kind = FindingKind::swallowed_nan,
           .message = fmt::format(
               "{}: {} {} a number where a NaN in the inputs reaches the reference\n"
               R"(first: {}; if that is meant, set "nan": "ignore")",
               spec.name, lost.size(), lost.size() == 1 ? "element holds" : "elements hold",
               element_name(spec, std::ranges::min(lost))),
           .output = spec.name,
           .circumstance = is_shared ? Circumstance::unwitnessed : Circumstance::none,
           .wrong_elements = std::ssize(lost)}};
}

}  // namespace kg
