#include "judge/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "judge/assessment.hpp"
#include "judge/further_rows.hpp"
#include "judge/policy.hpp"
#include "judge/screen.hpp"
#include "judge/truth_tensors.hpp"
#include "judge/witness.hpp"
#include "ops/gradients.hpp"

namespace kg {

struct Judge::Output {
  const TensorSpec* spec;
  RowView view;
  Standard standard;
  Truth sample;
  double tight_score = 0;  // the candidate's, as last judged
  int64_t worst_position = 0;

  bool is_whole() const { return std::ssize(sample.rows) == view.rows(); }
};

// Both sides of one output.
struct Judge::Assessments {
  Assessment ours;
  const Tensor* original = nullptr;
  TensorDifference between;
  std::optional<Assessment> differing;  // of an original whose bits are not the candidate's

  bool is_identical() const { return original != nullptr && !differing; }
  const Assessment& theirs() const { return differing ? *differing : ours; }
  // Null unless the original is inside the loose budget.
  const Tensor* right_original() const {
    return theirs().is_outside(Level::loose) ? nullptr : original;
  }
};

namespace {

// Rows spent on the places where the two sides disagree most.
constexpr size_t max_suspects = 16;
// fp64 operations for the rows that nothing else vouches for: about a minute, or a tenth of a
// second.
constexpr double thorough_scan_cost = 1e12;
constexpr double quick_scan_cost = 2e9;
// What a second of reference amounts to, and what judging one element adds to it.
constexpr double cost_a_second = 2e10;
constexpr double element_cost = 1000;

// Both sides err, so the original's own slack counts beside the candidate's.
Reference original_as_reference(const Problem& problem, const Tensors& original) {
  const auto expect = [&](const RowsByOutput& wanted) {
    ExpectedByOutput result;
    for (const auto& [name, rows] : wanted) {
      const TensorSpec& spec = problem.tensor(name);
      const RowView view(spec.layout.shape, sampling_of(problem, spec));
      result[name] = expectations_from(problem, spec, view, rows, original.at(name), nullptr);
      for (Expected& element : result[name]) element.careful = element.careful + element.careful;
      JudgedOutput(spec, original).widen(view, rows, result[name]);
    }
    return result;
  };
  return {expect, true};
}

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

void Judge::take_samples(const Reference& reference) {
  RowsByOutput wanted;
  for (const Output& output : outputs_) wanted[output.spec->name] = output.sample.rows;
  ExpectedByOutput truth = reference.rows(wanted);
  for (Output& output : outputs_) output.sample.elements = std::move(truth.at(output.spec->name));
  if (std::exchange(sampled_, true) || !carries_tolerances_) return;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i].standard.carry_over(magnitude(outputs_[i].sample) /
                                    magnitude(declared_->outputs_[i].sample));
  }
}

std::vector<const Truth*> Judge::samples() {
  if (!sampled_) take_samples(reference_);
  std::vector<const Truth*> all;
  all.reserve(outputs_.size());
  for (const Output& output : outputs_) all.push_back(&output.sample);
  return all;
}

Judgement Judge::judge(const Tensors& candidate, const Tensors* original, Effort effort) {
  const Reference stand_in =
      reference_.rows ? Reference() : original_as_reference(problem_, *original);
  const Reference& reference = reference_.rows ? reference_ : stand_in;
  if (!sampled_) take_samples(reference);
  for (;; take_samples(reference)) {
    Judgement judgement;
    for (Output& output : outputs_)
      judge_output(output, candidate, original, reference, effort, judgement);
    name_right_outputs(judgement.seen);
    const Observations in_doubt =
        effort == Effort::quick ? of_side(Side::candidate, judgement.seen) : judgement.seen;
    const bool is_gross = std::ranges::all_of(in_doubt, [](const Observation& seen) {
      return seen.kind == FindingKind::non_finite || seen.kind == FindingKind::swallowed_nan;
    });
    if (in_doubt.empty() || !reference.refine || !reference.refine(is_gross)) return judgement;
  }
}

void Judge::name_right_outputs(Observations& seen) const {
  if (seen.empty()) return;
  const Observations ours = of_side(Side::candidate, seen);
  std::vector<std::string> right;
  for (const Output& output : outputs_) {
    const bool has_truth = std::ranges::any_of(
        output.sample.elements, [](const Expected& one) { return !std::isnan(one.value); });
    if (has_truth && std::ranges::count(ours, output.spec->name, &Observation::output) == 0)
      right.push_back(output.spec->name);
  }
  for (Observation& one : seen) {
    if (one.side == Side::candidate) one.right_outputs = right;
  }
}

Tensors Judge::truth_and_budgets(const Tensors* original) const {
  if (!has_reference() && original == nullptr) return {};
  const Reference reference =
      has_reference() ? reference_ : original_as_reference(problem_, *original);
  Tensors all;
  for (const Output& output : outputs_) {
    // Three f64 tensors, their file, and room to spare.
    if (output.spec->layout.count() > available_memory() / 128) continue;
    const bool is_affordable = output.view.rows() * output.view.row_cost() < 5 * cost_a_second;
    std::set<int64_t> rows(output.sample.rows.begin(), output.sample.rows.end());
    if (output.spec->layout.count() > 0) rows.insert(output.view.row_of(output.worst_position));
    for (int64_t row = 0; is_affordable && row < output.view.rows(); ++row) rows.insert(row);
    all.merge(truth_tensors(*output.spec, output.view, output.standard, reference,
                            {rows.begin(), rows.end()}));
  }
  return all;
}

// For an output that is too large to check whole. After the sample, the reference goes to:
//
// - The rows where the two sides disagree most.
// - On the declared values, every other row if that is quick, and otherwise the unusual ones. These
//   can show a fault that both sides share.
// - The rest, as far as the effort allows, unless a right original vouches for them.
void Judge::check_further_rows(Output& output, const Tensor& candidate, const Reference& reference,
                               Effort effort, Assessments& sides) const {
  const RowView& view = output.view;
  FurtherRows further(output.spec->name, view, output.sample, reference, sides.ours,
                      sides.differing ? &*sides.differing : nullptr);
  std::vector<int64_t> suspects = sides.between.suspects;
  for (int64_t& suspect : suspects) suspect = view.row_of(suspect);
  further.check(suspects);

  if (every_row_seconds_ > 0 && has_reference()) {
    // A user's reference may be far slower than its guessed cost.
    const double row_cost = view.row_cost() * (reference.is_kernel() ? 10 : 1) +
                            element_cost * static_cast<double>(view.width());
    if (row_cost * static_cast<double>(view.rows()) < every_row_seconds_ * cost_a_second)
      return further.scan(INFINITY);
    further.check(unusual_rows(view, candidate));
  }

  // The original vouches for the other rows if it is right and no doubtful element is left.
  const std::optional<Tolerance>& tolerance = output.standard.tolerance();
  const Difference& between = sides.between.total;
  const bool doubtful = !between.finite || (tolerance && !sides.is_identical() &&
                                            (tolerance->exact || !between.allclose));
  if (sides.ours.is_outside(Level::loose)) {
    // For an exact count and pattern.
    if (view.rows() * view.row_cost() < quick_scan_cost) further.scan(quick_scan_cost);
  } else if (sides.right_original() == nullptr || doubtful) {
    further.scan(effort == Effort::thorough ? thorough_scan_cost : quick_scan_cost);
  }
}

// Nothing if there is none, or it cannot be run.
std::optional<Assessment> Judge::assess_witness(const Output& output,
                                                const Assessment& ours) const {
  if (!witness_ || witness_().empty()) return std::nullopt;
  const std::string& name = output.spec->name;
  Assessment witness(*output.spec, output.view, output.standard, witness_(), output.sample);
  FurtherRows(name, output.view, output.sample, reference_, witness, nullptr)
      .check({output.view.row_of(ours.worst_position(Level::tight))});
  return witness;
}

Observations Judge::faults_of(const Output& output, const Assessments& sides) const {
  const Assessment& ours = sides.ours;
  const TensorSpec& spec = *output.spec;
  const Tensor* right = sides.right_original();
  Observations found;
  if (!ours.lost_nans().empty()) {
    const Tensor* witness = sides.original;
    if (witness == nullptr && witness_ && !witness_().empty()) witness = &witness_().at(spec.name);
    found = swallowed_nan(spec, ours, witness, sides.original != nullptr);
  }
  if (ours.is_outside(Level::loose) && !reference_.is_measured) {
    found.push_back(
        ours.explain(Level::loose, has_reference() ? "the reference" : "the original", right));
  } else if (has_reference() && ours.is_outside(Level::tight)) {
    const std::optional<Assessment> plain =
        right != nullptr ? std::nullopt : assess_witness(output, ours);
    Testimony testimony{.witness = plain ? &*plain : nullptr,
                        .right_original = right,
                        .rows = output.sample.rows.size(),
                        .elements = output.sample.elements.size()};
    testimony.is_exact = std::ranges::any_of(output.sample.elements, &Expected::is_exact);
    if (right != nullptr) testimony.witness = &sides.theirs();
    if (declared_ != nullptr)
      testimony.declared_score = declared_->outputs_[&output - outputs_.data()].tight_score;
    std::ranges::move(reference_.is_measured ? beyond_measured_budget(spec, ours, testimony)
                                             : Observations{imprecision(problem_, ours, testimony)},
                      std::back_inserter(found));
  }
  if (const std::optional<int64_t> position = ours.repeated_index(); position && found.empty()) {
    found.push_back({FindingKind::mismatch,
                     element_name(spec, *position) + " repeats an index that its row has already",
                     spec.name});
  }
  return found;
}

void Judge::judge_output(Output& output, const Tensors& candidates, const Tensors* originals,
                         const Reference& reference, Effort effort, Judgement& judgement) const {
  const TensorSpec& spec = *output.spec;
  const Tensor& candidate = candidates.at(spec.name);
  const Tensor* original = originals != nullptr ? &originals->at(spec.name) : nullptr;
  const Standard& standard = output.standard;
  Assessments sides{{spec, output.view, standard, candidates, output.sample}, original};
  const Assessment& ours = sides.ours;
  if (original != nullptr) {
    sides.between =
        compare(candidate, *original, standard.closeness(), output.is_whole() ? 0 : max_suspects);
    if (sides.between.total.max_abs != 0 || !same_bits(candidate, *original))
      sides.differing.emplace(spec, output.view, standard, *originals, output.sample);
  }
  if (!output.is_whole() && effort != Effort::none)
    check_further_rows(output, candidate, reference, effort, sides);

  const Tensor* right = sides.right_original();
  Observations found = faults_of(output, sides);
  output.tight_score = ours.score(Level::tight).total();
  output.worst_position = ours.worst_position(Level::tight);
  for (Observation& seen : found) {
    if (!seen.map || original == nullptr || !has_reference()) continue;
    seen.map->original_errors =
        sides.theirs().histogram(seen.map_is_tight ? Level::tight : Level::loose);
  }
  const bool passed = Policy().first_fault(found) == nullptr;
  if (original != nullptr && right == nullptr) {
    Observation& seen =
        found.emplace_back(sides.theirs().explain(Level::loose, "the reference", nullptr));
    seen.side = Side::original;
    std::swap(seen.map.value().candidate_errors, seen.map.value().original_errors);
    judgement.original_is_wrong = true;
  }
  std::ranges::move(found, std::back_inserter(judgement.seen));

  OutputMetrics& metrics = judgement.metrics[spec.name] = standard.blank_metrics();
  if (!has_reference()) metrics.decided_by = "original";
  metrics.rows_total = output.view.rows();
  if (original != nullptr) {
    metrics.bitwise_equal = sides.is_identical();
    metrics.candidate_vs_original = standard.comparison(sides.between.total);
    metrics.candidate_vs_original->passed = sides.is_identical() || (passed && right != nullptr);
  }
  if (!has_reference()) {
    metrics.candidate_vs_original.value().max_ulp = ours.max_ulp();
    return;
  }
  metrics.rows_checked = ours.rows_checked();
  if (!output.is_whole()) metrics.rows_sampled = output.sample.rows;
  metrics.candidate_vs_fp64_sample = ours.comparison();
  metrics.candidate_vs_fp64_sample->passed = passed;
  if (original != nullptr) metrics.original_vs_fp64_sample = sides.theirs().comparison();
}

void Judge::add_coverage(const Tensors& candidate,
                         std::map<std::string, Coverage>& by_output) const {
  for (const Output& output : outputs_)
    by_output[output.spec->name].add(output.sample, candidate.at(output.spec->name));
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
