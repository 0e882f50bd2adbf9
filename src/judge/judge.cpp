#include "judge/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "judge/assessment.hpp"
#include "judge/policy.hpp"
#include "ops/gradients.hpp"

namespace kg {

struct Judge::Output {
  const TensorSpec* spec;
  RowView view;
  Standard standard;
  Truth sample;

  bool is_whole() const { return std::ssize(sample.rows) == view.rows(); }
};

namespace {

// Rows spent on the places where the two sides disagree most.
constexpr size_t max_suspects = 16;
// fp64 operations for the rows that nothing else vouches for: about a minute, or a tenth of a
// second.
constexpr double thorough_scan_cost = 1e12;
constexpr double quick_scan_cost = 2e9;
constexpr int64_t scan_step_elements = 1 << 18;

// Both sides err, so the original's own slack counts beside the candidate's.
Reference original_as_reference(const Problem& problem, const Tensors& original) {
  const auto expect = [&](const RowsByOutput& wanted) {
    ExpectedByOutput result;
    for (const auto& [name, rows] : wanted) {
      const TensorSpec& spec = problem.tensor(name);
      const RowView view(spec.layout.shape, sampling_of(problem, spec));
      result[name] = expectations_from(problem, spec, view, rows, original.at(name), nullptr);
      for (Expected& element : result[name]) element.careful = element.careful + element.careful;
    }
    return result;
  };
  return {expect, true};
}

Observation imprecision(const Assessment& candidate, const Assessment* original,
                        const Tensor* right, size_t rows) {
  Observation seen = candidate.explain(Level::tight, "the reference", right);
  const Score& score = candidate.score(Level::tight);
  Scores& scores = seen.scores.emplace(
      Scores{score.total(), {}, rows, score.bias > 1 && score.bias >= score.spread});
  seen.message += fmt::format("\nit scores {:.3g} where 1 is the limit", score.total());
  if (original != nullptr) {
    scores.witness = original->score(Level::tight).total();
    seen.message += fmt::format(", and the original {:.3g}", *scores.witness);
  }
  seen.message += R"(; if that is meant, set "accumulate" or "intermediates")";
  return seen;
}

// Rows picked for their errors are no fair guide to a guessed scale, so they get at least the least
// that the fair sample got.
Reference with_floor_from(const Truth& sample, const Reference& reference) {
  double careful = INFINITY;
  double staged = INFINITY;
  for (const Expected& element : sample.elements) {
    careful = std::min(careful, element.careful.noise);
    staged = std::min(staged, element.staged.noise);
  }
  return {[=, &reference](const RowsByOutput& rows) {
    ExpectedByOutput result = reference.rows(rows);
    for (Expected& element : result.at(rows.begin()->first)) {
      element.careful.noise = std::max(element.careful.noise, careful);
      element.staged.noise = std::max(element.staged.noise, staged);
    }
    return result;
  }};
}

// Spends the reference on rows beyond the sample, for both sides at once.
class FurtherRows {
 public:
  FurtherRows(const std::string& name, const RowView& view, const Truth& sample,
              const Reference& reference, Assessment& candidate, Assessment* original)
      : name_(name),
        view_(view),
        reference_(reference),
        candidate_(candidate),
        original_(original),
        seen_(view.rows()) {
    for (const int64_t row : sample.rows) seen_[row] = true;
  }

  void check_positions(const std::vector<int64_t>& positions) {
    for (const int64_t position : positions) queue(view_.row_of(position));
    flush();
  }

  // Goes through the rest from both ends, where faults gather, until the cost is spent.
  void scan(double cost) {
    for (int64_t i = 0; i < view_.rows() && (cost -= view_.row_cost()) > 0; ++i) {
      queue(i % 2 == 0 ? view_.rows() - 1 - i / 2 : i / 2);
      if (std::ssize(queued_) * view_.width() >= scan_step_elements) flush();
    }
    flush();
  }

 private:
  void queue(int64_t row) {
    if (!seen_[row]) queued_.push_back(row);
    seen_[row] = true;
  }

  void flush() {
    if (queued_.empty()) return;
    std::ranges::sort(queued_);
    Truth truth{std::exchange(queued_, {}), {}};
    truth.elements = std::move(reference_.rows({{name_, truth.rows}}).at(name_));
    candidate_.add(truth);
    if (original_ != nullptr) original_->add(truth);
  }

  const std::string& name_;
  const RowView& view_;
  const Reference& reference_;
  Assessment& candidate_;
  Assessment* original_;
  std::vector<bool> seen_;
  std::vector<int64_t> queued_;
};

double magnitude(const Truth& truth) {
  double largest = 0;
  for (const Expected& element : truth.elements) {
    if (std::isfinite(element.value)) largest = std::max(largest, std::abs(element.value));
  }
  return largest;
}

bool would_pass(const Standard& standard, Level level, const Truth& truth, int64_t width,
                double constant) {
  const auto outside = [&](const Expected& element) {
    return standard.overshoot(level, element, constant) > 1;
  };
  if (std::ranges::any_of(truth.elements, outside)) return false;
  const std::vector<double> got(truth.elements.size(), constant);
  return standard.score(level, truth.elements, got, width).total() <= 1;
}

}  // namespace

Judge::Judge(const Problem& problem, Reference reference, uint64_t seed)
    : problem_(problem), reference_(std::move(reference)) {
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_written()) continue;
    RowView view(spec.layout.shape, sampling_of(problem, spec));
    Truth sample{view.sample(seed), {}};
    outputs_.push_back({&spec, std::move(view), Standard(problem, spec), std::move(sample)});
  }
}

Judge::Judge(Judge&&) noexcept = default;
Judge::~Judge() = default;

void Judge::sample_rows(const std::string& name, std::vector<int64_t> rows) {
  for (Output& output : outputs_) {
    if (output.spec->name != name) continue;
    if (rows.empty()) {
      rows.resize(output.view.rows());
      std::iota(rows.begin(), rows.end(), 0);
    } else if (rows.front() < 0 || rows.back() >= output.view.rows() ||
               std::ranges::adjacent_find(rows, std::greater_equal()) != rows.end()) {
      throw Error("the sampled rows of {} are out of range or out of order", name);
    }
    output.sample.rows = std::move(rows);
    return;
  }
}

bool Judge::sees_everything() const {
  return reference_.rows && std::ranges::all_of(outputs_, &Output::is_whole);
}

Judgement Judge::judge(const Tensors& candidate, const Tensors* original, Effort effort) {
  const Reference stand_in =
      reference_.rows ? Reference() : original_as_reference(problem_, *original);
  const Reference& reference = reference_.rows ? reference_ : stand_in;
  if (!sampled_) {
    RowsByOutput wanted;
    for (const Output& output : outputs_) wanted[output.spec->name] = output.sample.rows;
    ExpectedByOutput truth = reference.rows(wanted);
    for (Output& output : outputs_) output.sample.elements = std::move(truth.at(output.spec->name));
    for (size_t i = 0; declared_ != nullptr && i < outputs_.size(); ++i) {
      outputs_[i].standard.carry_over(magnitude(outputs_[i].sample) /
                                      magnitude(declared_->outputs_[i].sample));
    }
    sampled_ = true;
  }
  Judgement judgement;
  for (Output& output : outputs_) {
    const std::string& name = output.spec->name;
    judge_output(output, candidate.at(name), original != nullptr ? &original->at(name) : nullptr,
                 reference, effort, judgement);
  }
  return judgement;
}

void Judge::judge_output(Output& output, const Tensor& candidate, const Tensor* original,
                         const Reference& reference, Effort effort, Judgement& judgement) const {
  const TensorSpec& spec = *output.spec;
  const Standard& standard = output.standard;
  const bool has_reference = static_cast<bool>(reference_.rows);
  Assessment ours(spec, output.view, standard, candidate, output.sample);
  std::optional<Assessment> theirs;
  TensorDifference between;
  if (original != nullptr) {
    theirs.emplace(spec, output.view, standard, *original, output.sample);
    between =
        compare(candidate, *original, standard.closeness(), output.is_whole() ? 0 : max_suspects);
  }
  const auto original_is_right = [&] { return theirs && !theirs->is_outside(Level::loose); };
  const bool identical =
      original != nullptr && between.total.max_abs == 0 && same_bits(candidate, *original);

  if (!output.is_whole() && effort != Effort::none) {
    const Reference floored =
        reference.guesses_scales ? with_floor_from(output.sample, reference) : Reference();
    FurtherRows further(spec.name, output.view, output.sample, floored.rows ? floored : reference,
                        ours, theirs ? &*theirs : nullptr);
    further.check_positions(between.suspects);
    // The original vouches for the other rows if it is right and no doubtful element is left.
    const bool doubtful =
        !between.total.finite || (standard.tolerance() && !identical &&
                                  (standard.tolerance()->exact || !between.total.allclose));
    const bool already_wrong = ours.is_outside(Level::loose);
    if (already_wrong && output.view.rows() * output.view.row_cost() < quick_scan_cost) {
      further.scan(quick_scan_cost);  // for an exact count and pattern
    } else if (!already_wrong && (!original_is_right() || doubtful)) {
      further.scan(effort == Effort::thorough ? thorough_scan_cost : quick_scan_cost);
    }
  }

  const Tensor* right = original_is_right() ? original : nullptr;
  Observations found;
  if (ours.is_outside(Level::loose)) {
    found.push_back(
        ours.explain(Level::loose, has_reference ? "the reference" : "the original", right));
  } else if (has_reference && ours.is_outside(Level::tight)) {
    found.push_back(
        imprecision(ours, right != nullptr ? &*theirs : nullptr, right, output.sample.rows.size()));
  }
  const bool passed = Policy().first_fault(found) == nullptr;
  if (theirs && !original_is_right()) {
    found.emplace_back(theirs->explain(Level::loose, "the reference", nullptr)).side =
        Side::original;
    judgement.original_is_wrong = true;
  }
  std::ranges::move(found, std::back_inserter(judgement.seen));

  OutputMetrics& metrics = judgement.metrics[spec.name] = standard.blank_metrics();
  if (!has_reference) metrics.decided_by = "original";
  metrics.rows_total = output.view.rows();
  if (theirs) {
    metrics.bitwise_equal = identical;
    metrics.candidate_vs_original = standard.comparison(between.total);
    metrics.candidate_vs_original->passed = identical || (passed && original_is_right());
  }
  if (!has_reference) return;
  metrics.rows_checked = ours.rows_checked();
  if (!output.is_whole()) metrics.rows_sampled = output.sample.rows;
  metrics.candidate_vs_fp64_sample = ours.comparison();
  metrics.candidate_vs_fp64_sample->passed = passed;
  if (theirs) metrics.original_vs_fp64_sample = theirs->comparison();
}

Observations Judge::insensitivity(bool has_original) const {
  const Level level = has_original && reference_.rows ? Level::tight : Level::loose;
  Observations seen;
  for (const Output& output : outputs_) {
    const std::vector<Expected>& elements = output.sample.elements;
    if (elements.empty()) continue;
    const auto [least, most] = std::ranges::minmax(elements, {}, &Expected::value);
    const bool varies =
        most.value - least.value > 4 * roundoff(output.spec->layout.dtype) * std::abs(most.value);
    double mean = 0;
    for (const Expected& element : elements)
      mean += element.value / static_cast<double>(elements.size());
    const auto passes = [&](double constant) {
      return would_pass(output.standard, level, output.sample, output.view.width(), constant);
    };
    std::string filler;
    if (passes(0)) {
      filler = "zeros";
    } else if (varies && std::isfinite(mean) && passes(mean)) {
      filler = fmt::format("the constant {:.6g}", mean);
    } else {
      continue;
    }
    seen.push_back(
        {.kind = FindingKind::insensitive_case,
         .message = fmt::format("{} would also pass if it held only {}; use other values{}",
                                output.spec->name, filler,
                                output.standard.tolerance() ? " or a smaller tolerance" : ""),
         .output = output.spec->name});
  }
  return seen;
}

}  // namespace kg
