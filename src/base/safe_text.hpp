// Makes text safe to show in a terminal or in markup. Kernels and other people's files may hold any
// bytes at all.
#pragma once

#include <string>
#include <string_view>

namespace kg {

// With U+FFFD for each byte that is not part of a well-formed character.
std::string valid_utf8(std::string_view text);

// Valid UTF-8 in which whatever would steer a terminal, or is barred from XML, is spelt out: \x1b.
std::string printable(std::string_view text);
// The same, but it keeps line feeds and tabs.
std::string printable_lines(std::string_view text);

// The terminal columns that printable text takes.
size_t display_width(std::string_view text);

// At most `bytes` of it, cut between characters, with "..." after a cut.
std::string shortened(std::string_view text, size_t bytes);

struct Escape {
  char from;
  std::string_view to;
};

std::string escaped(std::string_view text, std::initializer_list<Escape> escapes);

// Printable lines for XML or HTML, as content or inside double quotes.
std::string markup_text(std::string_view text);

}  // namespace kg
