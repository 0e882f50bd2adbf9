#include <algorithm>

#include "render/view/report_view.hpp"
#include "render/view/units.hpp"

namespace kg::view {
namespace {

bool is_upstream(const InputRecord& input) { return input.name.starts_with("grad_out"); }

// Equal for two cases that differ in their mode alone.
std::string forward_pass_of(const CaseResult& result) {
  std::string key =
      result.op + '\n' + result.device + '\n' + result.timing->clock + result.timing->cache;
  const auto add = [&](const Params& params) {
    for (const auto& [name, value] : params) key += '\n' + name + '=' + to_string(value);
  };
  add(result.params);
  for (const SideRecord& side : {result.candidate, result.original.value_or(SideRecord{})}) {
    key += '\n' + side.kernel;
    add(side.params);
  }
  for (const InputRecord& input : result.inputs) {
    if (!is_upstream(input))
      key += '\n' + input.name + to_string(input.layout.strides) + input.sha256;
  }
  return key;
}

Entry entry_of(const CaseResult& both, const Timing& forward) {
  const Timing& whole = *both.timing;
  const double candidate = whole.candidate.median_ms - forward.candidate.median_ms;
  std::optional<double> original;
  if (whole.original && forward.original)
    original = whole.original->median_ms - forward.original->median_ms;
  // Noise can make the difference of two medians negative.
  const auto time_cell = [](std::optional<double> ms) {
    return ms > 0 ? number_cell(ms, format_time) : Cell{};
  };
  Entry entry{both.id};
  entry.lines = {{forward.original ? time_cell(forward.original->median_ms) : Cell{},
                  time_cell(original), time_cell(forward.candidate.median_ms), time_cell(candidate),
                  original > 0 && candidate > 0 ? number_cell(*original / candidate, format_speedup)
                                                : Cell{}}};
  return entry;
}

}  // namespace

Section backward_section(const Report& report) {
  Section section{"Forward and backward apart",
                  "case",
                  {{"original_forward_ms", "original forward", true},
                   {"original_backward_ms", "backward", true},
                   {"candidate_forward_ms", "candidate forward", true},
                   {"candidate_backward_ms", "backward", true},
                   {"backward_speedup", "backward speed-up", true}}};
  const auto has_backward = [](const CaseResult& one) {
    return one.timing && std::ranges::any_of(one.inputs, is_upstream);
  };
  if (std::ranges::none_of(report.cases, has_backward)) return section;
  std::map<std::string, const Timing*> forward;
  for (const CaseResult& one : report.cases) {
    if (one.timing && !has_backward(one)) forward[forward_pass_of(one)] = &*one.timing;
  }
  for (const CaseResult& one : report.cases) {
    const auto twin = has_backward(one) ? forward.find(forward_pass_of(one)) : forward.end();
    if (twin != forward.end()) section.entries.push_back(entry_of(one, *twin->second));
  }
  return section;
}

}  // namespace kg::view
