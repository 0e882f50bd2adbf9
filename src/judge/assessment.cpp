#include "judge/assessment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace kg {

Assessment::Assessment(const TensorSpec& spec, const RowView& view, const Standard& standard,
                       const Tensors& outputs, const Truth& sample)
    : spec_(spec),
      view_(view),
      standard_(standard),
      sample_(sample),
      judged_(spec, outputs),
      output_(judged_.values()),
      rows_checked_(std::ssize(sample.rows)) {
  const std::vector<double> got = read(sample);
  inspect(sample, got);
  difference_ = difference_from(sample.elements,
                                judged_.has_intervals() ? view.read(output_, sample.rows) : got,
                                standard.closeness());
  for (const Level level : {Level::tight, Level::loose}) {
    records_[static_cast<size_t>(level)].score =
        standard.score(level, sample.elements, got, view.width());
    if (!is_outside(level)) continue;
    for (int64_t i = 0; i < std::ssize(got); ++i) tally(sample, i, got[i], level);
  }
}

void Assessment::add(const Truth& more) {
  const std::vector<double> got = read(more);
  inspect(more, got);
  rows_checked_ += std::ssize(more.rows);
  // The loose budget is at least twice the tight one, so most elements need not be held to it.
  const double ratio = standard_.tolerance() ? 1 : 0.5;
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    const double most = ratio * tally(more, i, got[i], Level::tight);
    if (most > std::min(at(Level::loose).score.worst, 1.0)) tally(more, i, got[i], Level::loose);
  }
}

std::vector<double> Assessment::read(const Truth& truth) const {
  std::vector<double> got = judged_.read(view_, truth.rows, truth.elements);
  if (!has_residues(output_.dtype())) return got;
  // Two large integers can be the same double; they must not pass as equal.
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    if (std::abs(got[i]) < 0x1p53 || got[i] != truth.elements[i].value) continue;
    const int64_t position = view_.position(truth.rows[i / view_.width()], i % view_.width());
    if (residue_at(output_, position) != truth.elements[i].residue)
      got[i] = std::nextafter(got[i], 0.0);
  }
  return got;
}

// For all that no budget bears on.
void Assessment::inspect(const Truth& truth, std::span<const double> got) {
  const double least_place = roundoff(spec_.layout.dtype);
  std::set<double> chosen;
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    const Expected& expected = truth.elements[i];
    if (!(std::abs(got[i] - expected.value) < max_ulp_ * least_place * std::abs(expected.value)) ||
        std::abs(expected.value) > info(spec_.layout.dtype).largest)
      max_ulp_ = std::max(max_ulp_, standard_.ulps(expected.value, got[i]));
    if (!expected.carries_nan && !expected.is_selection) continue;
    const int64_t position = view_.position(truth.rows[i / view_.width()], i % view_.width());
    if (expected.carries_nan && std::isfinite(got[i])) lost_nans_.push_back(position);
    if (!expected.is_selection) continue;
    if (position % output_.shape().back() == 0) chosen.clear();
    if (!chosen.insert(got[i]).second && !repeated_index_) repeated_index_ = position;
  }
}

double Assessment::wrong_share(Level level) const {
  const std::optional<WrongElements>& wrong = at(level).wrong;
  return wrong ? static_cast<double>(wrong->count()) /
                     static_cast<double>(rows_checked_ * view_.width())
               : 0;
}

double Assessment::tally(const Truth& truth, int64_t i, double got, Level level) {
  Record& record = records_[static_cast<size_t>(level)];
  const double overshoot = standard_.overshoot(level, truth.elements[i], got);
  if (overshoot <= 1 && overshoot <= record.worst.overshoot) return overshoot;
  const int64_t position = view_.position(truth.rows[i / view_.width()], i % view_.width());
  if (overshoot > record.worst.overshoot)
    record.worst = {position, truth.elements[i], got, overshoot};
  record.score.worst = std::max(record.score.worst, overshoot);
  if (overshoot <= 1) return overshoot;
  if (!record.wrong) record.wrong.emplace(spec_);
  record.wrong->add(position, overshoot);
  if (level == Level::loose && !std::isfinite(got)) ++non_finite_;
  return overshoot;
}

Comparison Assessment::comparison() const {
  Comparison result =
      standard_.comparison(difference_, score(Level::tight).total(), score(Level::loose).total());
  result.finite = result.finite && non_finite_ == 0;
  result.max_ulp = max_ulp_;
  return result;
}

WrongElements Assessment::disagreements_with(const Tensor& right, Level level) const {
  // Without the reference for these rows, the sample's typical slack stands in for each element's.
  Slack careful;
  Slack staged;
  for (const Expected& element : sample_.elements) {
    careful = careful + element.careful;
    staged = staged + element.staged;
  }
  const auto mean = [count = static_cast<double>(sample_.elements.size())](const Slack& sum) {
    return Slack{sum.noise / count, sum.shared / count, sum.drift / count};
  };
  Expected typical{0, mean(careful), mean(staged)};
  WrongElements wrong(spec_);
  std::array<double, 1024> ours;
  std::array<double, 1024> theirs;
  for (int64_t at = 0, total = output_.count(); at < total; at += std::ssize(ours)) {
    const int64_t count = std::min(std::ssize(ours), total - at);
    output_.read(at, std::span(ours.data(), count));
    right.read(at, std::span(theirs.data(), count));
    for (int64_t i = 0; i < count; ++i) {
      typical.value = theirs[i];
      const double overshoot = standard_.overshoot(level, typical, ours[i]);
      if (overshoot > 1) wrong.add(at + i, overshoot);
    }
  }
  return wrong;
}

// Right elements are measured only now, so that a right kernel pays nothing for them.
WrongElements Assessment::with_right_sample(std::optional<WrongElements> wrong, Level level) const {
  if (!wrong) wrong.emplace(spec_);
  const std::vector<double> got = read(sample_);
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    const double overshoot = standard_.overshoot(level, sample_.elements[i], got[i]);
    if (overshoot <= 1 && !std::isnan(sample_.elements[i].value))
      wrong->add(view_.position(sample_.rows[i / view_.width()], i % view_.width()), overshoot);
  }
  return std::move(*wrong);
}

std::vector<int64_t> Assessment::histogram(Level level) const {
  return with_right_sample(at(level).wrong, level).histogram();
}

std::string Assessment::describe_statistics(Level level) const {
  const Score& parts = score(level);
  std::string text;
  if (parts.spread > 1) {
    text += fmt::format("\nthe relative L2 error {}is {:.2e}, {:.3g} times its limit",
                        std::ssize(sample_.rows) < view_.rows() ? "of the sampled rows " : "",
                        difference_.relative_l2(), parts.spread);
  }
  if (parts.bias > 1) {
    text += fmt::format("\nbiased {} zero, {:.3g} times the limit",
                        parts.toward_zero ? "toward" : "away from", parts.bias);
  }
  return text;
}

Observation Assessment::explain(Level level, std::string_view truth_name,
                                const Tensor* right) const {
  const Record& record = at(level);
  Observation seen{.kind = non_finite_ > 0 ? FindingKind::non_finite : FindingKind::mismatch,
                   .output = spec_.name};
  if (level == Level::tight) seen.kind = FindingKind::precision_loss;
  const std::string outside = "outside " + standard_.name(level);
  const bool complete = rows_checked_ == view_.rows();

  std::string& message = seen.message;
  const auto locate = [&](const WrongElements& wrong) {
    if (const std::string pattern = wrong.pattern(); !pattern.empty())
      message += " (" + pattern + ")";
  };
  std::optional<WrongElements> everywhere;
  if (record.wrong && !complete && right != nullptr)
    everywhere.emplace(disagreements_with(*right, level));
  const WrongElements measured = with_right_sample(record.wrong, level);
  seen.map = everywhere ? with_right_sample(everywhere, level).map() : measured.map(complete);
  seen.map_is_tight = level == Level::tight;
  const bool is_exact = standard_.tolerance() && standard_.tolerance()->exact;
  if (!is_exact) seen.map->limit = standard_.name(level);
  seen.map->candidate_errors = measured.histogram();
  seen.wrong_elements = record.wrong ? record.wrong->count() : rows_checked_ * view_.width();
  if (!record.wrong) {
    message = fmt::format("{} is {} as a whole", spec_.name, outside);
  } else {
    message =
        fmt::format("{}: {} of {} {}elements {} {}", spec_.name, record.wrong->count(),
                    rows_checked_ * view_.width(), complete ? "" : "checked ",
                    record.wrong->count() == 1 ? "is" : "are", is_exact ? "not exact" : outside);
    if (complete) locate(*record.wrong);
    if (non_finite_ > 0) message += fmt::format("; {} not finite", non_finite_);
    if (everywhere) {
      message += fmt::format("\n{} of all {} are that far from the original", everywhere->count(),
                             output_.count());
      locate(*everywhere);
    }
  }
  const Element& worst = record.worst;
  // Its code stands for every value up to `worst.got`.
  const double got = judged_.has_intervals() ? output_.at(worst.position) : worst.got;
  const double allowed = standard_.limit(level, worst.expected) +
                         (got == worst.got || std::isnan(got) ? 0 : std::abs(got - worst.got));
  const int digits = std::max(6, info(spec_.layout.dtype).mantissa_bits * 3 / 10 + 2) +
                     (is_floating(output_.dtype()) ? 0 : 13);
  message += fmt::format("\nworst: {} is {:.{}g}, {} {:.{}g}, allowed error {:.2g}",
                         element_name(spec_, worst.position), got, digits, truth_name,
                         worst.expected.value, digits, allowed);
  if (non_finite_ == 0) message += describe_statistics(level);
  return seen;
}

}  // namespace kg
