#include "base/safe_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace kg {
namespace {

struct Character {
  char32_t code = 0xFFFD;
  std::string_view bytes = "\xEF\xBF\xBD";
};

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// Takes one character off the front, or one byte when they are malformed.
Character take_character(std::string_view& text) {
  constexpr std::array<char32_t, 5> least_code{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto ones = static_cast<size_t>(std::countl_one(lead));
  const std::string_view bytes = text.substr(0, std::max<size_t>(ones, 1));
  text.remove_prefix(1);
  if (ones == 0) return {lead, bytes};
  if (ones == 1 || ones > 4 || bytes.size() < ones) return {};
  char32_t code = lead & (0x7FU >> ones);
  for (const char byte : bytes.substr(1)) {
    if (!is_continuation(byte)) return {};
    code = code << 6 | (byte & 0x3F);
  }
  if (code < least_code[ones] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return {};
  text.remove_prefix(ones - 1);
  return {code, bytes};
}

bool within(char32_t code, char32_t first, char32_t last) { return code >= first && code <= last; }

bool is_control(char32_t code) {
  const bool reorders_text = within(code, 0x2028, 0x202E) || within(code, 0x2066, 0x2069);
  return code < 0x20 || within(code, 0x7F, 0x9F) || reorders_text || within(code, 0xFFFE, 0xFFFF);
}

bool is_wide(char32_t code) {
  return within(code, 0x2E80, 0xA4CF) || within(code, 0xAC00, 0xD7A3) ||
         within(code, 0xFF01, 0xFF60) || within(code, 0x1F300, 0x1FAFF);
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
  while (!text.empty()) {
    const char32_t code = take_character(text).code;
    const bool combining = within(code, 0x300, 0x36F);
    if (!combining) width += is_wide(code) ? 2 : 1;
  }
  return width;
}

std::string shortened(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  while (bytes > 0 && is_continuation(text[bytes])) --bytes;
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
