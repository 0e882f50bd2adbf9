#include "render/formats.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg::view {
namespace {

const std::vector<Format> formats{
    {"text", render_text},
    {"markdown", render_markdown},
    {"html", render_html},
    {"junit", render_junit},
    {"csv", render_csv},
    {"json", [](const Document& document, const Style&) { return document.json(); }},
    {"github", render_github},
};

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  names.reserve(formats.size());
  for (const Format& format : formats) names.push_back(format.name);
  return names;
}

const Format& find_format(std::string_view name) {
  for (const Format& format : formats) {
    if (format.name == lowercase(name)) return format;
  }
  throw Error("expected one of {} but got \"{}\"", join(format_names(), ", "), name);
}

}  // namespace kg::view
