#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "render/formats.hpp"

namespace kg::view {
namespace {

std::string attribute(std::string_view text) { return markup_text(printable(text)); }

std::string outcome_of(const Entry& entry, const Section& section) {
  const std::string account = account_of(entry, section);
  if (entry.status == CaseStatus::passed) {
    return account.empty() ? "" : fmt::format("<system-out>{}</system-out>", markup_text(account));
  }
  const auto cause = std::ranges::find(entry.notes, tone_of(entry.status), &Note::tone);
  const bool noted = cause != entry.notes.end();
  const std::string message = attribute(split(noted ? cause->text : account, '\n').front());
  if (entry.status == CaseStatus::skipped)
    return fmt::format(R"(<skipped message="{}"/>)", message);
  return fmt::format(R"(<failure type="{}" message="{}">{}</failure>)",
                     noted ? attribute(cause->kind) : "failure", message, markup_text(account));
}

std::string test_case(std::string_view id, double seconds, const std::string& outcome) {
  return fmt::format(
      "    <testcase classname=\"kernelgate.{}\" name=\"{}\" time=\"{:.3f}\">{}"
      "</testcase>\n",
      attribute(id.substr(0, id.find('['))), attribute(id), seconds, outcome);
}

}  // namespace

std::string render_junit(const Document& document, const Style& /*style*/) {
  std::string cases;
  std::map<CaseStatus, size_t> counts;
  double seconds = 0;
  for (const Entry& entry : document.main.entries) {
    cases += test_case(entry.id, entry.seconds, outcome_of(entry, document.main));
    ++counts[entry.status];
    seconds += entry.seconds;
  }
  // A run that could not judge everything must not look green.
  const size_t errors = document.status == RunStatus::incomplete ? 1 : 0;
  if (errors > 0) {
    const std::string reasons = attribute(join(document.remarks, "; "));
    cases += test_case("incomplete", 0, fmt::format(R"(<error message="{}"/>)", reasons));
  }
  if (document.has_waivers)
    cases += fmt::format("    <system-out>{}</system-out>\n", attribute(document.totals));
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     attribute(document.title), document.main.entries.size() + errors,
                     counts[CaseStatus::failed], errors, counts[CaseStatus::skipped], seconds,
                     cases);
}

}  // namespace kg::view
