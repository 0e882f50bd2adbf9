#include "report/figures_digest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/safe_text.hpp"
#include "base/sha256.hpp"

namespace kg {
namespace {

template <typename Named>
std::vector<const Named*> in_name_order(const std::vector<Named>& items) {
  std::vector<const Named*> sorted;
  sorted.reserve(items.size());
  for (const Named& item : items) sorted.push_back(&item);
  std::ranges::sort(sorted, {}, &Named::name);
  return sorted;
}

// Values as they are once a report has been written and read back. Named things go in name order,
// since tools may reorder keys.
class Figures {
 public:
  template <typename... Values>
  void add(const Values&... values) {
    (put(values), ...);
  }
  // For what released reports may lack.
  template <typename T>
  void add_if_set(const std::optional<T>& value) {
    if (value) put(*value);
  }
  std::string hex() { return digest_.hex(); }

 private:
  void put(std::string_view text) {
    const std::string entry = valid_utf8(text) + '\0';
    digest_.add(entry.data(), entry.size());
  }
  void put(double value) {
    // Whatever tool has saved the report, a NaN has lost its sign and a zero may have.
    const double plain = std::isnan(value) ? NAN : value + 0.0;
    digest_.add(&plain, sizeof plain);
  }
  template <typename T>
  requires std::is_integral_v<T> || std::is_enum_v<T>
  void put(T value) { put(static_cast<double>(value)); }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <typename T>
  void put(const std::vector<T>& values) {
    put(values.size());
    for (const T& value : values) put(value);
  }

  void put(const Finding& one) { add(name_of(one.kind), one.severity, one.kernel, one.message); }
  void put(const Comparison& one) {
    add(one.allclose, one.rtol, one.atol, one.relative_l2, one.max_abs, one.finite, one.passed,
        one.tight_score, one.loose_score);
    add_if_set(one.max_ulp);
  }
  void put(const OutputRecord* output) {
    const OutputMetrics& one = output->metrics;
    add(one.decided_by, one.relative_l2_limit, one.rows_total, one.rows_checked, one.rows_sampled,
        one.bitwise_equal, one.candidate_vs_original, one.candidate_vs_fp64_sample,
        one.original_vs_fp64_sample);
  }
  void put(const SideRecord& one) {
    add(one.compile_ms, one.prepare_ms, one.first_call_ms, one.peak_bytes);
    add_if_set(one.peak_is_warm);
    add_if_set(one.inherited_bytes);
  }
  void put(const SideTiming& one) {
    add(one.median_ms, one.q1_ms, one.q3_ms, one.peak_bytes, one.compile_ms, one.prepare_ms,
        one.first_call_ms, one.gflops, one.gbytes_per_second);
  }
  void put(const TimingSample& one) {
    add(one.original_first, one.original_ms, one.candidate_ms);
    add_if_set(one.placement);
  }
  void put(const Interval& one) { add(one.low, one.high); }
  void put(const TimingRound& one) { add(one.samples, one.speedup, one.speedup_interval); }
  void put(const PhaseSide& one) {
    add(one.median_ms, one.q1_ms, one.q3_ms);
    add_if_set(one.tokens_per_second);
  }
  void put(const PhaseTiming* one) {
    add_if_set(one->tokens);
    add_if_set(one->max_slowdown);
    add(one->round, one->earlier_rounds, one->candidate, one->original);
  }
  void put(const Divergence& one) { add(one.step, one.position, one.layer); }
  void put(const SequenceRecord& one) {
    add(one.steps, one.steps_checked, one.divergence, one.tokens, one.near_ties, one.prompt_sha256);
  }
  void put(const Timing& one) {
    add(one.round, one.earlier_rounds, one.inner, one.alpha, one.max_slowdown, one.budget_needed_s,
        one.discarded_samples, one.candidate, one.original, in_name_order(one.phases));
  }

  Sha256 digest_;
};

}  // namespace

std::string figures_digest(const CaseResult& result) {
  Figures figures;
  figures.add(result.findings, in_name_order(result.outputs), result.neighbours_explored,
              result.candidate, result.original, result.sequence, result.timing, result.wall_ms,
              result.kernel_ms);
  figures.add_if_set(result.unchanged);
  figures.add_if_set(result.memory_verdict);
  return figures.hex();
}

}  // namespace kg
