#include "oracle/kernel_truth.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "judge/rows.hpp"
#include "ops/custom.hpp"
#include "ops/gradients.hpp"
#include "oracle/budget_meter.hpp"

namespace kg {
namespace {

constexpr int guessed = -1;

Cut cut_for(const Problem& problem, const RowsByOutput& wanted) {
  if (!has_sample_axes(problem)) return std::nullopt;
  std::set<int64_t> indices;
  for (const auto& [name, rows] : wanted) indices.insert(rows.begin(), rows.end());
  return std::vector(indices.begin(), indices.end());
}

// A reference that casts to fp8 or less gives codes, which are right or wrong as integers are.
bool is_quantised(const TensorSpec& spec, const Tensor& truth) {
  const DType dtype = spec.layout.dtype;
  return is_floating(dtype) && bits_of(dtype) <= 8 && !spec.tolerance &&
         std::ranges::equal(truth.values(), truth.converted(dtype).values(),
                            [](double a, double b) { return a == b || std::isnan(a); });
}

class KernelTruth {
 public:
  KernelTruth(Problem problem, TruthCalls calls)
      : problem_(std::move(problem)), calls_(std::move(calls)) {}

  ExpectedByOutput rows(const RowsByOutput& wanted) {
    const Cut cut = cut_for(problem_, wanted);
    if (!first_) {
      first_ = {cut, calls_.values(cut)};
      round_ = !calls_.measurer || is_coarse() ? guessed : calls_.first_round;
    }
    Batch other{cut, first_->cut == cut ? Tensors() : calls_.values(cut)};
    Batch& batch = first_->cut == cut ? *first_ : other;
    if (round_ > batch.round) measure(batch);
    ExpectedByOutput truth;
    for (auto [name, rows] : wanted) {
      if (cut) {
        for (int64_t& row : rows) row = std::ranges::lower_bound(*cut, row) - cut->begin();
      }
      truth[name] = expectations(batch, problem_.tensor(name), rows);
    }
    return truth;
  }

  bool refine(bool briefly) {
    if (!first_ || first_->is_unmeasurable) return false;
    // Each run of a large case is costly, and what is outside a guessed budget too is seldom close.
    briefly = briefly || (is_coarse() && std::ranges::all_of(alternatives_, [](const auto& one) {
                            return one.empty();
                          }));
    if (round_ >= (briefly ? 2 : last_round)) return false;
    round_ = std::max(round_, 0) + 1;
    return true;
  }

 private:
  // The rows that one call of the reference has given.
  struct Batch {
    Cut cut;
    Tensors truth;
    Measurer measurer;
    int round = 0;
    bool is_unmeasurable = false;
    BudgetsByOutput budgets;
    std::map<std::string, const std::map<int64_t, std::vector<Alternative>>*> alternatives;
  };

  bool is_coarse() const { return first_ && first_->truth.contains(coarse_key); }

  void measure(Batch& batch) {
    if (!batch.measurer) batch.measurer = calls_.measurer(batch.cut, batch.truth);
    batch.budgets = batch.measurer(batch.round = round_);
    batch.is_unmeasurable = batch.budgets.empty();
    for (auto& [name, budgets] : batch.budgets)
      batch.alternatives[name] = &alternatives_.emplace_back(std::move(budgets.alternatives));
  }

  std::vector<Expected> expectations(const Batch& batch, const TensorSpec& spec,
                                     const std::vector<int64_t>& rows) const {
    const Tensor& values = batch.truth.at(spec.name);
    const RowView view(values.shape(), sampling_of(problem_, spec));
    const Tensor* scales = scales_of(problem_, batch.truth, spec.name);
    if (round_ == guessed || batch.is_unmeasurable)
      return expectations_from(problem_, spec, view, rows, values, scales);

    const std::vector<double> scale =
        scales != nullptr ? view.read(*scales, rows) : std::vector<double>();
    // NAME_scale sets a floor under the measured budget, for a kernel that cancels terms which the
    // reference does not have.
    const bool is_scaled = !std::ranges::all_of(scale, [](double x) { return std::isnan(x); });
    std::vector<Expected> expected =
        is_scaled || is_coarse() ? expectations_from(problem_, spec, view, rows, values, scales)
                                 : values_from(view, rows, values);
    for (size_t i = 0; is_scaled && i < expected.size(); ++i) {
      if (std::isnan(scale[i])) expected[i] = {expected[i].value};
    }
    if (is_quantised(spec, values)) {
      for (Expected& element : expected) element.is_exact = std::isfinite(element.value);
    }
    if (batch.budgets.contains(spec.name)) widen(expected, batch, spec.name, view, rows);
    return expected;
  }

  static void widen(std::vector<Expected>& expected, const Batch& batch, const std::string& name,
                    const RowView& view, const std::vector<int64_t>& rows) {
    const Budgets& budgets = batch.budgets.at(name);
    const auto& alternatives = *batch.alternatives.at(name);
    // A part of the rows leans further than all of them do.
    const double part =
        std::sqrt(static_cast<double>(view.rows()) / std::max<double>(rows.size(), 1));
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      const int64_t at = view.position(rows[i / view.width()], i % view.width());
      Expected& element = expected[i];
      element.careful.noise = std::max(element.careful.noise, std::pow(budgets.careful[at], 2));
      element.careful.drift = std::max(element.careful.drift, budgets.drift[at]);
      element.staged.noise = std::max(element.staged.noise, std::pow(budgets.staged[at], 2));
      for (const size_t model : {0, 1})
        element.lean[model] = static_cast<float>(part * budgets.lean[model]);
      element.is_selection = budgets.is_selection;
      if (const auto others = alternatives.find(at); others != alternatives.end())
        element.alternatives = &others->second;
    }
  }

  Problem problem_;
  TruthCalls calls_;
  std::optional<Batch> first_;
  int round_ = 0;
  std::list<std::map<int64_t, std::vector<Alternative>>> alternatives_;  // of every batch and round
};

}  // namespace

Reference reference_from(const Problem& problem, TruthCalls calls) {
  const bool is_measured = static_cast<bool>(calls.measurer);
  const auto truth = std::make_shared<KernelTruth>(problem, std::move(calls));
  Reference reference{std::bind_front(&KernelTruth::rows, truth), !is_measured, is_measured};
  if (is_measured) reference.refine = std::bind_front(&KernelTruth::refine, truth);
  return reference;
}

}  // namespace kg
