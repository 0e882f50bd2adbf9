#include <fmt/format.h>

#include "base/safe_text.hpp"
#include "render/formats.hpp"

namespace kg::view {
namespace {

// GitHub shows no more than this of each level for one step.
constexpr size_t most_annotations = 10;
constexpr size_t longest_message = 4000;

std::string annotation(std::string_view level, std::string_view title, std::string_view message) {
  return fmt::format(
      "::{} title={}::{}\n", level,
      escaped(printable(title), {{'%', "%25"}, {':', "%3A"}, {',', "%2C"}}),
      escaped(shortened(printable_lines(message), longest_message), {{'%', "%25"}, {'\n', "%0A"}}));
}

}  // namespace

// Workflow commands, which GitHub Actions turns into annotations.
std::string render_github(const Document& document, const Style& /*style*/) {
  std::string text;
  if (document.status == RunStatus::incomplete) {
    for (const std::string& reason : document.remarks) {
      text += annotation("error", document.title, reason);
    }
  }
  if (document.has_waivers) text += annotation("notice", document.title, document.totals);
  std::map<Tone, size_t> written;
  for (const Entry& entry : document.main.entries) {
    const Tone tone = tone_of(entry);
    if ((tone != Tone::bad && tone != Tone::warning) || ++written[tone] > most_annotations)
      continue;
    text += annotation(tone == Tone::bad ? "error" : "warning", entry.id,
                       account_of(entry, document.main));
  }
  return text;
}

}  // namespace kg::view
