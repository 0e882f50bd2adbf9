#include "render/view/device_view.hpp"

#include <fmt/format.h>

#include <set>

namespace kg::view {

std::string where_it_ran(const CaseResult& result) {
  if (result.candidate.kernel.empty()) return "";
  const std::string& ours = result.candidate.ran_on;
  const std::string theirs = result.original ? result.original->ran_on : "";
  if (ours == "triton_interpreter" || theirs == "triton_interpreter")
    return result.device + " (Triton's interpreter)";
  if (ours.empty() && theirs.empty()) return result.device;
  const char* who = ours == theirs ? "both sides" : ours.empty() ? "the original" : "the candidate";
  return fmt::format("{} ({} on the host)", result.device, who);
}

std::vector<std::string> where_they_ran(const Report& report) {
  std::set<std::string> places;
  for (const CaseResult& result : report.cases) places.insert(where_it_ran(result));
  places.erase("");
  return {places.begin(), places.end()};
}

}  // namespace kg::view
