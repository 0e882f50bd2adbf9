#include "judge/memory.hpp"

#include <fmt/format.h>

#include "base/memory.hpp"

namespace kg {

std::optional<MemoryVerdict> memory_verdict(const CaseResult& result, double max_growth) {
  if (!result.candidate.peak_bytes || !result.original || !result.original->peak_bytes)
    return std::nullopt;
  if (result.unchanged == true) return MemoryVerdict::same;
  const auto exceeds = [&](double greater, double lesser) {
    return greater - lesser > memory_noise_bytes && greater > lesser * (1 + max_growth / 100);
  };
  const auto ours = static_cast<double>(*result.candidate.peak_bytes);
  const auto theirs = static_cast<double>(*result.original->peak_bytes);
  if (exceeds(ours, theirs)) return MemoryVerdict::more;
  return exceeds(theirs, ours) ? MemoryVerdict::less : MemoryVerdict::same;
}

void judge_memory(Evidence& evidence, double max_growth) {
  CaseResult& figures = evidence.figures;
  figures.memory_verdict = memory_verdict(figures, max_growth);
  if (figures.memory_verdict != MemoryVerdict::more) return;
  evidence.add({{.kind = FindingKind::memory_growth,
                 .message = fmt::format(
                     "its peak memory is {} and the original's {}, where {:g}% more is tolerated",
                     format_bytes(figures.candidate.peak_bytes.value()),
                     format_bytes(figures.original.value().peak_bytes.value()), max_growth),
                 .circumstance = evidence.original_is_right ? Circumstance::none
                                                            : Circumstance::original_is_wrong}});
}

}  // namespace kg
