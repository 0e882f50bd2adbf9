#include "report/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace kg {
namespace {

using CasesBySize = std::map<int64_t, const CaseResult*>;

// A few pages come and go in any process, and would bend the fit.
constexpr double least_telling_bytes = 256 * 1024;

std::optional<double> exponent(const std::vector<SizedValue>& points, double least_value) {
  double count = 0;
  double sum_x = 0;
  double sum_y = 0;
  double sum_xx = 0;
  double sum_xy = 0;
  for (const auto& [size, value] : points) {
    if (!(value > least_value)) continue;
    const double x = std::log(size);
    const double y = std::log(value);
    count += 1;
    sum_x += x;
    sum_y += y;
    sum_xx += x * x;
    sum_xy += x * y;
  }
  if (count < 2) return std::nullopt;
  return (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x * sum_x);
}

bool did_not_run(const CaseResult& result, std::string_view side) {
  return std::ranges::any_of(result.findings, [&](const Finding& finding) {
    if (finding.kind == FindingKind::original_unavailable) return side == "original";
    return finding.kernel == side && is_exhaustion(finding.kind);
  });
}

SideScaling scale_side(const CasesBySize& cases, std::string_view name) {
  const bool original = name == "original";
  SideScaling side;
  for (const auto& [size, result] : cases) {
    const auto at = static_cast<double>(size);
    if (did_not_run(*result, name)) {
      if (!side.unavailable_from && !side.median_ms.empty()) side.unavailable_from = size;
      continue;
    }
    const auto peak = original ? original_peak_bytes(*result) : candidate_peak_bytes(*result);
    if (peak) side.peak_bytes.push_back({at, static_cast<double>(*peak)});
    const std::optional<Timing>& timing = result->timing;
    if (!timing) continue;
    if (const auto timed = original ? timing->original : timing->candidate) {
      side.median_ms.push_back({at, timed->median_ms});
      side.unavailable_from.reset();
    }
  }
  side.time_exponent = exponent(side.median_ms, 0);
  side.memory_exponent = exponent(side.peak_bytes, least_telling_bytes);
  return side;
}

// The logarithm of the speed-up, where its interval shows which side is faster.
std::optional<double> shown_advantage(const CaseResult& result) {
  if (!result.timing) return std::nullopt;
  const TimingRound& round = result.timing->round;
  if (!round.speedup || !round.speedup_interval) return std::nullopt;
  if (round.speedup_interval->low <= 1 && round.speedup_interval->high >= 1) return std::nullopt;
  return std::log(*round.speedup);
}

std::vector<Crossover> find_crossovers(const CasesBySize& cases) {
  std::vector<Crossover> crossovers;
  SizedValue last;
  for (const auto& [size, result] : cases) {
    const auto advantage = shown_advantage(*result);
    if (!advantage) continue;
    const SizedValue here{static_cast<double>(size), *advantage};
    if (last.value * here.value < 0) {
      const double share = last.value / (last.value - here.value);
      crossovers.push_back({{last.size, here.size},
                            last.size * std::pow(here.size / last.size, share),
                            here.value > 0 ? "candidate" : "original"});
    }
    last = here;
  }
  return crossovers;
}

}  // namespace

std::optional<int64_t> candidate_peak_bytes(const CaseResult& result) {
  return result.timing ? result.timing->candidate.peak_bytes : result.candidate.peak_bytes;
}

std::optional<int64_t> original_peak_bytes(const CaseResult& result) {
  if (result.timing && result.timing->original) return result.timing->original->peak_bytes;
  return result.original ? result.original->peak_bytes : std::nullopt;
}

std::vector<Scaling> find_scaling(const Report& report) {
  std::map<std::tuple<std::string, std::string, Params>, CasesBySize> series;
  for (const CaseResult& result : report.cases) {
    for (const auto& [axis, value] : result.matrix_point) {
      const auto* size = std::get_if<int64_t>(&value);
      if (size == nullptr || *size <= 0) continue;
      Params fixed = result.matrix_point;
      fixed.erase(axis);
      series[{result.name, axis, std::move(fixed)}][*size] = &result;
    }
  }
  std::vector<Scaling> found;
  for (const auto& [key, cases] : series) {
    const auto& [name, axis, fixed] = key;
    Scaling scaling{name,
                    axis,
                    fixed,
                    {},
                    scale_side(cases, "candidate"),
                    scale_side(cases, "original"),
                    find_crossovers(cases)};
    if (scaling.candidate.median_ms.size() < 2) continue;
    for (const auto& [size, result] : cases) scaling.sizes.push_back(size);
    found.push_back(std::move(scaling));
  }
  return found;
}

}  // namespace kg
