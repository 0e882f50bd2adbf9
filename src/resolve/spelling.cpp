#include "resolve/spelling.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

bool is_identifier(std::string_view word) {
  const auto allowed = [](char c) {
    const bool beyond_ascii = static_cast<unsigned char>(c) > 127;
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c) ||
           beyond_ascii;
  };
  return !word.empty() && !is_digit(word.front()) && std::ranges::all_of(word, allowed);
}

}  // namespace

bool is_dotted_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(split(text, '.'), is_identifier);
}

std::string at_revision(std::string_view text, std::string_view revision) {
  const Spelling spelling = parse_spelling(text);
  return fmt::format("{}:{}@{}", spelling.target, spelling.symbol, revision);
}

Spelling parse_spelling(std::string_view text) {
  for (size_t colon = text.rfind(':'); colon != text.npos && colon > 0;
       colon = text.rfind(':', colon - 1)) {
    const std::string_view rest = text.substr(colon + 1);
    const size_t at = rest.find('@');
    if (!is_dotted_name(rest.substr(0, at))) continue;
    Spelling spelling{std::string(text.substr(0, colon)), std::string(rest.substr(0, at))};
    if (at == rest.npos) return spelling;
    spelling.revision = rest.substr(at + 1);
    if (spelling.revision.empty()) throw Error("a git revision must follow the @");
    return spelling;
  }
  throw Error("expected FILE:FUNCTION, MODULE:FUNCTION or builtin:NAME, then optionally @REVISION");
}

}  // namespace kg
