// Turns JSON as editors and Python save it into strict JSON, without moving any byte, so that
// errors can still name a line and column.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kg {

// UTF-8 without a byte-order mark, from UTF-8 or UTF-16. Throws Error on a broken UTF-16 text.
std::string decode_json_text(std::string bytes);

// Strict JSON in which every byte keeps its offset: comments and trailing commas become spaces,
// and a bare NaN or Infinity becomes a 0. Whatever else is wrong is left for the parser to find.
std::string to_strict_json(std::string_view text);

// The value of the bare NaN, Infinity or -Infinity that `text` starts with, if it does.
std::optional<double> leading_non_finite(std::string_view text);

}  // namespace kg
