// Streams JSON text. Reports can be too large to build as a tree first.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kg {

// Writes strict JSON as it goes, with no tree in memory. Whatever it is given comes out valid.
class JsonWriter {
 public:
  // Containers nested deeper than this take one line; with 0 the whole text does.
  explicit JsonWriter(size_t indented_depth) : indented_depth_(indented_depth) {}

  void begin_object(bool one_line = false) { begin('{', '}', one_line); }
  void begin_array(bool one_line = false) { begin('[', ']', one_line); }
  void end();
  void key(std::string_view name);

  void null() { raw("null"); }
  void boolean(bool value) { raw(value ? "true" : "false"); }
  void integer(int64_t value) { raw(std::to_string(value)); }
  void integer(uint64_t value) { raw(std::to_string(value)); }
  void number(double value);  // reads back exactly; "nan", "inf" or "-inf" when not finite
  void string(std::string_view text);
  void embed(std::string_view json);  // as JSON when it parses, else as a string

  std::string take() { return std::move(text_); }

 private:
  struct Container {
    char closer = '}';
    bool one_line = false;
    bool empty = true;
  };

  void begin(char opener, char closer, bool one_line);
  void raw(std::string_view token);
  void new_line();

  size_t indented_depth_;
  std::string text_;
  std::vector<Container> open_;
  bool after_key_ = false;
};

}  // namespace kg
