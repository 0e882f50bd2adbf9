#include "json/cleanup.hpp"

#include <endian.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "base/error.hpp"

namespace kg {
namespace {

constexpr size_t none = std::string_view::npos;

struct NonFinite {
  std::string_view word;
  double value;
};

const NonFinite* find_non_finite(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  static constexpr std::array<NonFinite, 3> known{{{"NaN", Limits::quiet_NaN()},
                                                   {"Infinity", Limits::infinity()},
                                                   {"-Infinity", -Limits::infinity()}}};
  for (const NonFinite& one : known) {
    if (text.starts_with(one.word)) return &one;
  }
  return nullptr;
}

std::string from_utf16(std::string bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) throw Error("this UTF-16 text ends in the middle of a character");
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  for (char16_t& unit : units) unit = big_endian ? be16toh(unit) : le16toh(unit);
  bytes.clear();
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(bytes));
  } catch (const utf8::exception&) {
    throw Error("this UTF-16 text has half a surrogate pair after {} characters",
                utf8::distance(bytes.begin(), bytes.end()));
  }
  return bytes;
}

size_t end_of_string(std::string_view text, size_t opening) {
  size_t at = opening + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return at + 1;
}

// `start` itself when no whole comment starts there.
size_t end_of_comment(std::string_view text, size_t start) {
  const std::string_view opening = text.substr(start, 2);
  if (opening == "//") return std::min(text.find_first_of("\r\n", start), text.size());
  const size_t closing = opening == "/*" ? text.find("*/", start + 2) : none;
  return closing == none ? start : closing + 2;
}

}  // namespace

std::string decode_json_text(std::string bytes) {
  // JSON starts with an ASCII character, so a zero byte there gives UTF-16 away.
  const bool has_pair = bytes.size() >= 2;
  if (bytes.starts_with("\xFE\xFF") || (has_pair && bytes[0] == 0 && bytes[1] != 0)) {
    bytes = from_utf16(std::move(bytes), true);
  } else if (bytes.starts_with("\xFF\xFE") || (has_pair && bytes[0] != 0 && bytes[1] == 0)) {
    bytes = from_utf16(std::move(bytes), false);
  }
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  size_t start = 0;
  while (std::string_view(bytes).substr(start).starts_with(mark)) start += mark.size();
  bytes.erase(0, start);
  // The parser would take a zero byte for the end, and ignore all that follows it.
  if (bytes.find('\0') != none) throw Error("not JSON in UTF-8 or UTF-16: it holds a zero byte");
  return bytes;
}

std::string to_strict_json(std::string_view text) {
  std::string strict(text);
  char previous = '[';  // the last character that was neither blank nor in a comment
  size_t comma = none;  // where that is, if it is a comma after a value
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    size_t next = at + 1;
    if (c == '/') {
      next = end_of_comment(text, at);
      if (next == at) break;  // the parser stops here too
      std::fill_n(&strict[at], next - at, ' ');
    } else if (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
      const bool starts_value = previous == '[' || previous == ',' || previous == ':';
      if (c == '"') {
        next = end_of_string(text, at);
      } else if ((c == ']' || c == '}') && comma != none) {
        strict[comma] = ' ';
      } else if (const NonFinite* bare =
                     starts_value ? find_non_finite(text.substr(at)) : nullptr) {
        next = at + bare->word.size();
        std::fill_n(&strict[at], next - at, ' ');
        strict[at] = '0';
      }
      comma = c == ',' && !starts_value && previous != '{' ? at : none;
      previous = c;
    }
    at = next;
  }
  return strict;
}

std::optional<double> leading_non_finite(std::string_view text) {
  const NonFinite* bare = find_non_finite(text);
  return bare != nullptr ? std::optional(bare->value) : std::nullopt;
}

}  // namespace kg
