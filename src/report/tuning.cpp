#include "report/tuning.hpp"

#include <cmath>

#include "base/error.hpp"

namespace kg {

Criterion::Criterion(const std::string& text) {
  const size_t dot = text.rfind('.');
  const std::string last = text.substr(dot + 1);
  speedup_ = last == "speedup";
  if (!speedup_ && last != "time") {
    phase_ = text;
  } else if (dot != std::string::npos) {
    phase_ = text.substr(0, dot);
  }
}

std::string Criterion::name() const {
  return (phase_.empty() ? "" : phase_ + ".") + (speedup_ ? "speedup" : "time");
}

std::string Criterion::rule() const {
  return fmt::format("the {}{}, as a geometric mean over the tuning cases",
                     speedup_ ? "greatest paired speed-up" : "least median time",
                     phase_.empty() ? "" : " of the phase " + phase_);
}

double Criterion::figure(const CaseResult& result) const {
  const auto of = [&](const auto& timed) {
    if (!speedup_) return timed.candidate.median_ms;
    if (timed.round.speedup) return *timed.round.speedup;
    throw Error("the criterion {} needs an original that runs, and case {} has none", name(),
                result.id);
  };
  const Timing& timing = result.timing.value();
  if (phase_.empty()) return of(timing);
  std::string known = "time, speedup";
  for (const PhaseTiming& phase : timing.phases) {
    if (phase.name == phase_) return of(phase);
    known += ", " + phase.name;
  }
  throw Error(R"(unknown criterion "{}"; case {} has {})", phase_, result.id, known);
}

std::optional<double> Criterion::score(std::span<const CaseResult> results) const {
  std::vector<double> figures;
  for (const CaseResult& result : results) {
    if (result.timing) figures.push_back(figure(result));
  }
  if (figures.empty()) return std::nullopt;
  double mean = 1;
  for (const double one : figures) mean *= std::pow(one, 1 / static_cast<double>(figures.size()));
  return mean;
}

std::optional<Params> choose(std::span<const TunedSetting> settings, const Criterion& criterion) {
  const TunedSetting* best = nullptr;
  for (const TunedSetting& setting : settings) {
    if (!setting.score) continue;
    if (best == nullptr ||
        (criterion.is_speedup() ? setting.score > best->score : setting.score < best->score))
      best = &setting;
  }
  return best == nullptr ? std::nullopt : std::optional(best->params);
}

}  // namespace kg
