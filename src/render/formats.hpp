// Lists the output formats. Each is one function from a Document to text.
#pragma once

#include "render/view/document.hpp"

namespace kg::view {

struct Style {
  bool colour = false;
};

struct Format {
  std::string name;
  std::string (*render)(const Document&, const Style&);
};

// Throws Error listing the formats when there is none of that name.
const Format& find_format(std::string_view name);
std::vector<std::string> format_names();

// Each is defined in the file of its name.
std::string render_text(const Document& document, const Style& style);
std::string render_markdown(const Document& document, const Style& style);
std::string render_html(const Document& document, const Style& style);
std::string render_junit(const Document& document, const Style& style);
std::string render_csv(const Document& document, const Style& style);
std::string render_github(const Document& document, const Style& style);

}  // namespace kg::view
