#include "base/safe_text.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace kg {
namespace {

struct Character {
  utf8proc_int32_t code = 0xFFFD;
  std::string_view bytes = "\xEF\xBF\xBD";
};

// Takes one character off the front, or one byte when they are malformed.
Character take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &code);
  const Character taken = size > 0 ? Character{code, text.substr(0, size)} : Character();
  text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  return taken;
}

// Controls, line separators, what reorders text, and the two codes that XML bars.
bool is_control(utf8proc_int32_t code) {
  const utf8proc_property_t& property = *utf8proc_get_property(code);
  constexpr std::array categories{UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_ZL, UTF8PROC_CATEGORY_ZP};
  constexpr std::array reordering{
      UTF8PROC_BIDI_CLASS_LRE, UTF8PROC_BIDI_CLASS_RLE, UTF8PROC_BIDI_CLASS_LRO,
      UTF8PROC_BIDI_CLASS_RLO, UTF8PROC_BIDI_CLASS_PDF, UTF8PROC_BIDI_CLASS_LRI,
      UTF8PROC_BIDI_CLASS_RLI, UTF8PROC_BIDI_CLASS_FSI, UTF8PROC_BIDI_CLASS_PDI};
  return std::ranges::count(categories, property.category) > 0 ||
         std::ranges::count(reordering, property.bidi_class) > 0 || (code | 1) == 0xFFFF;
}

std::string spell_out_controls(std::string_view text, std::string_view kept) {
  std::string result;
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (!is_control(code) || kept.find(bytes) != std::string_view::npos) {
      result += bytes;
    } else if (code <= 0xFF) {
      result += fmt::format("\\x{:02x}", static_cast<uint32_t>(code));
    } else {
      result += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    }
  }
  return result;
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) result += take_character(text).bytes;
  return result;
}

std::string printable(std::string_view text) { return spell_out_controls(text, ""); }

std::string printable_lines(std::string_view text) { return spell_out_controls(text, "\n\t"); }

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += utf8proc_charwidth(take_character(text).code);
  return width;
}

std::string shortened(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  while (bytes > 0 && (text[bytes] & 0xC0) == 0x80) --bytes;
  return std::string(text.substr(0, bytes)) + "...";
}

std::string escaped(std::string_view text, std::initializer_list<Escape> escapes) {
  std::string result;
  for (const char c : text) {
    const auto* escape = std::ranges::find(escapes, c, &Escape::from);
    if (escape == escapes.end()) {
      result += c;
    } else {
      result += escape->to;
    }
  }
  return result;
}

std::string markup_text(std::string_view text) {
  return escaped(printable_lines(text),
                 {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}});
}

}  // namespace kg
