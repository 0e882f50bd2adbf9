#include "suite/node.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace kg {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t longest_quoted = 200;

struct Route {
  std::vector<std::string> steps;
  std::string text;
};

bool find_route(const Json& from, const Json* target, Route& route) {
  if (&from == target) return true;
  if (!from.is_structured()) return false;
  for (const auto& child : from.items()) {
    if (!find_route(child.value(), target, route)) continue;
    const std::string quoted = json_quote(child.key().substr(0, longest_quoted));
    route.steps.insert(route.steps.begin(), child.key());
    route.text.insert(
        0, from.is_array() ? "[" + child.key() + "]" : "." + quoted.substr(1, quoted.size() - 2));
    return true;
  }
  return false;
}

}  // namespace

bool Node::is_null() const { return json_->is_null(); }
bool Node::is_object() const { return json_->is_object(); }
bool Node::is_array() const { return json_->is_array(); }
bool Node::is_text() const { return json_->is_string(); }

bool Node::has_value_of(Node other) const { return other && *json_ == *other.json_; }

std::vector<Member> Node::members() const {
  if (!is_object()) expected("an object");
  std::vector<Member> members;
  members.reserve(json_->size());
  for (const auto& [key, value] : json_->get_ref<const Json::object_t&>()) {
    members.push_back({key, Node(value)});
  }
  return members;
}

std::vector<Node> Node::items() const {
  if (!is_array()) expected("a list");
  std::vector<Node> items;
  items.reserve(json_->size());
  for (const Json& item : *json_) items.push_back(Node(item));
  return items;
}

const std::string& Node::text() const {
  if (!is_text()) expected("text");
  const auto& held = json_->get_ref<const std::string&>();
  if (held.find('\0') != std::string::npos) expected("text without a zero byte");
  return held;
}

Value Node::scalar() const {
  if (is_text()) return text();
  if (json_->is_boolean()) return json_->get<bool>();
  if (!json_->is_number()) expected("a number, text, true or false");
  const bool too_large = json_->is_number_unsigned() && json_->get<int64_t>() < 0;
  if (json_->is_number_float() || too_large) return json_->get<double>();
  return json_->get<int64_t>();
}

bool Node::flag() const {
  const auto truth = json_->is_structured() || is_null() ? std::nullopt : as_flag(scalar());
  if (!truth) expected("true or false");
  return *truth;
}

uint64_t Node::unsigned_integer() const {
  if (json_->is_number_unsigned()) return json_->get<uint64_t>();
  const std::string digits(trim(to_string(scalar())));
  uint64_t value = 0;
  const auto [stop, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (problem != std::errc() || *stop != '\0') expected("a whole number from 0 to 2^64 - 1");
  return value;
}

size_t Node::choice(std::span<const std::string_view> names) const {
  const auto found = is_text() ? std::ranges::find(names, lowercase(trim(text()))) : names.end();
  if (found == names.end()) {
    const std::vector<std::string> known(names.begin(), names.end());
    expected(known.size() > 1 ? "one of " + join(known, ", ") : json_quote(known[0]));
  }
  return static_cast<size_t>(found - names.begin());
}

Node Node::find(std::string_view key) const {
  const auto found = json_->find(key);
  return found == json_->end() ? Node() : Node(*found);
}

void Node::fail(const std::string& message) const { throw CaseError(*this, message); }

void Node::expected(std::string_view wanted) const {
  const std::string got = is_object()  ? "an object"
                          : is_array() ? "a list"
                          : is_text()
                              ? json_quote(json_->get<std::string>().substr(0, longest_quoted))
                          : is_null() ? "null"
                                      : to_string(scalar());
  fail(fmt::format("expected {} but got {}", wanted, got));
}

Document::Document(JsonText text)
    : text_(std::move(text)),
      root_(std::make_shared<Json>(text_.parse_ordered(RepeatedKeys::refused))) {}

std::string Document::describe(Node place) const {
  Route route;
  find_route(*root_, place.json_, route);
  if (route.text.starts_with('.')) route.text.erase(0, 1);
  return text_.locate(route.steps) + (route.text.empty() ? "" : ": " + route.text);
}

std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known) {
  std::string message =
      fmt::format("unknown {} {}", kind, json_quote(name.substr(0, longest_quoted)));
  if (!known.empty())
    message += fmt::format("; did you mean {}?", json_quote(nearest(name, known)));
  return message;
}

std::string json_quote(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<bool> as_flag(const Value& value) {
  const std::string word = lowercase(trim(to_string(value)));
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0") return false;
  return std::nullopt;
}

}  // namespace kg
