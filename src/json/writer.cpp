#include "json/writer.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/safe_text.hpp"
#include "json/node.hpp"

namespace kg {
namespace {

// Leaves room for the report around it, within the depth that readers accept.
constexpr size_t max_embedded_depth = 64;

bool needs_care(char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }

std::string escape_for_json(std::string_view text) {
  std::string result;
  for (const char c : escaped(valid_utf8(text), {{'"', "\\\""}, {'\\', "\\\\"}, {'\n', "\\n"}})) {
    if (static_cast<unsigned char>(c) < ' ') {
      result += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace

void JsonWriter::raw(std::string_view token) {
  if (!std::exchange(after_key_, false) && !open_.empty()) {
    Container& container = open_.back();
    if (!std::exchange(container.empty, false)) text_ += container.one_line ? ", " : ",";
    if (!container.one_line) new_line();
  }
  text_ += token;
}

void JsonWriter::new_line() { text_.append(1, '\n').append(2 * open_.size(), ' '); }

void JsonWriter::begin(char opener, char closer, bool one_line) {
  raw({&opener, 1});
  const bool inside_one_line = !open_.empty() && open_.back().one_line;
  open_.push_back({closer, one_line || inside_one_line || open_.size() >= indented_depth_});
}

void JsonWriter::end() {
  const Container closed = open_.back();
  open_.pop_back();
  if (!closed.one_line && !closed.empty) new_line();
  text_ += closed.closer;
}

void JsonWriter::key(std::string_view name) {
  string(name);
  text_ += ": ";
  after_key_ = true;
}

void JsonWriter::number(double value) {
  if (std::isnan(value)) return string("nan");
  if (std::isinf(value)) return string(value > 0 ? "inf" : "-inf");
  const std::string digits = fmt::format("{}", value);
  raw(digits);
  if (digits.find_first_of(".e") == std::string::npos) text_ += ".0";  // stays a double when read
}

void JsonWriter::string(std::string_view text) {
  raw("\"");
  if (std::ranges::any_of(text, needs_care)) {
    text_ += escape_for_json(text);
  } else {
    text_ += text;
  }
  text_ += '"';
}

void JsonWriter::embed(std::string_view json) {
  try {
    const JsonTree tree(JsonText(std::string(json), ""));
    if (tree.root().depth() <= max_embedded_depth) return raw(tree.root().dump());
  } catch (const Error&) {
    return string(json);
  }
  string(json);
}

}  // namespace kg
