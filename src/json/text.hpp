// Parses the text of a JSON file, and maps a path of keys back to a line and column.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "base/files.hpp"

namespace kg {

enum class RepeatedKeys : uint8_t { last_wins, refused };

// JSON as people save it: UTF-8 or UTF-16, with or without a byte-order mark, with comments,
// trailing commas, and Python's bare NaN and Infinity (which read as doubles).
// Every Error that it throws starts with "LABEL:LINE:COLUMN: ".
class JsonText {
 public:
  static constexpr size_t max_depth = 128;

  // `label` names the text in messages; it is usually the file's name.
  JsonText(std::string bytes, std::string label);
  static JsonText read(const Path& path, size_t max_bytes);

  std::string_view text() const { return text_; }

  // Both take time in proportion to the text, but looking up a key in an ordered_json is linear.
  nlohmann::json parse(RepeatedKeys repeats = RepeatedKeys::last_wins) const;
  nlohmann::ordered_json parse_ordered(RepeatedKeys repeats = RepeatedKeys::last_wins) const;

  // "LABEL:LINE:COLUMN" of the value that these keys and decimal indices lead to, or of its
  // nearest ancestor. It reads the whole text again, so it is for errors only.
  std::string locate(std::span<const std::string> path) const;

 private:
  template <typename Json>
  class Builder;

  std::string place(size_t offset) const;

  std::string label_;
  std::string text_;  // UTF-8
};

}  // namespace kg
