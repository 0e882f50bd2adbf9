#include "json/node.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "json/writer.hpp"

namespace kg {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t longest_quoted = 200;

template <typename T>
std::optional<T> parse_whole_text(std::string_view text) {
  text = trim(text);
  T value{};
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

bool fits_int64(const Json& value) {
  return value.is_number_unsigned() ? value.get<uint64_t>() <= INT64_MAX
                                    : value.is_number_integer();
}

struct Route {
  bool with_brackets = false;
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
    route.text.insert(0, from.is_array() && route.with_brackets
                             ? "[" + child.key() + "]"
                             : "." + quoted.substr(1, quoted.size() - 2));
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

Node Node::find(std::string_view key) const {
  const auto found = json_->find(key);
  return found == json_->end() ? Node() : Node(tree_, *found);
}

Node Node::find_set(std::string_view key) const {
  const Node found = find(key);
  return found && !found.is_null() ? found : Node();
}

std::vector<Member> Node::members() const {
  if (!is_object()) expected("an object");
  std::vector<Member> members;
  members.reserve(json_->size());
  for (const auto& [key, value] : json_->get_ref<const Json::object_t&>())
    members.push_back({key, Node(tree_, value)});
  return members;
}

std::vector<Node> Node::items() const {
  if (!is_array()) expected("a list");
  std::vector<Node> items;
  items.reserve(json_->size());
  for (const Json& item : *json_) items.push_back({tree_, item});
  return items;
}

const std::string& Node::text() const {
  if (!is_text()) expected("text");
  const auto& held = json_->get_ref<const std::string&>();
  if (tree_->by_person_ && held.find('\0') != std::string::npos)
    expected("text without a zero byte");
  return held;
}

Value Node::scalar() const {
  if (is_text()) return text();
  if (json_->is_boolean()) return json_->get<bool>();
  if (!json_->is_number()) expected("a number, text, true or false");
  return fits_int64(*json_) ? Value(json_->get<int64_t>()) : Value(json_->get<double>());
}

Value Node::scalar_or_json() const {
  return json_->is_structured() || is_null() ? dump() : scalar();
}

bool Node::flag() const {
  const std::optional<bool> truth = as_flag(scalar_or_json());
  if (!truth) expected("true or false");
  return *truth;
}

std::optional<double> Node::try_number() const {
  if (json_->is_number()) return json_->get<double>();
  return is_text() ? parse_whole_text<double>(text()) : std::nullopt;
}

double Node::number() const {
  if (const auto value = try_number()) return *value;
  expected("a number");
}

int64_t Node::integer() const {
  if (fits_int64(*json_)) return json_->get<int64_t>();
  const double value = try_number().value_or(NAN);
  if (value != std::floor(value) || std::abs(value) > 0x1p53) expected("a whole number");
  return static_cast<int64_t>(value);
}

uint64_t Node::unsigned_integer() const {
  if (json_->is_number_unsigned()) return json_->get<uint64_t>();
  if (const auto value = parse_whole_text<uint64_t>(to_string(scalar()))) return *value;
  expected("a whole number from 0 to 2^64 - 1");
}

size_t Node::choice(std::span<const std::string> names) const {
  const auto found = is_text() ? std::ranges::find(names, lowercase(trim(text()))) : names.end();
  if (found == names.end())
    expected(names.size() > 1 ? "one of " + join(names, ", ") : json_quote(names[0]));
  return static_cast<size_t>(found - names.begin());
}

size_t Node::choice(std::span<const std::string_view> names) const {
  return choice(std::vector<std::string>(names.begin(), names.end()));
}

void Node::write(JsonWriter& writer) const {
  if (is_object()) {
    writer.begin_object();
    for (const auto& [key, value] : members()) {
      writer.key(key);
      value.write(writer);
    }
    writer.end();
  } else if (is_array()) {
    writer.begin_array();
    for (const Node& item : items()) item.write(writer);
    writer.end();
  } else if (json_->is_string()) {
    writer.string(text());
  } else if (json_->is_boolean()) {
    writer.boolean(flag());
  } else if (json_->is_number_unsigned()) {
    writer.integer(unsigned_integer());
  } else if (json_->is_number_integer()) {
    writer.integer(integer());
  } else if (json_->is_number()) {
    writer.number(number());
  } else {
    writer.null();
  }
}

std::string Node::dump() const {
  JsonWriter writer(0);
  write(writer);
  return writer.take();
}

size_t Node::depth() const {
  if (!json_->is_structured()) return 0;
  size_t deepest = 0;
  for (const Json& child : *json_) deepest = std::max(deepest, Node(tree_, child).depth());
  return deepest + 1;
}

void Node::fail(const std::string& cause) const {
  if (tree_ == nullptr || tree_->by_person_) throw NodeError(*this, cause);
  throw Error(printable(tree_->describe(*this) + ": " + cause));
}

void Node::expected(std::string_view wanted) const {
  const std::string got = is_object()  ? "an object"
                          : is_array() ? "a list"
                          : is_text()
                              ? json_quote(json_->get<std::string>().substr(0, longest_quoted))
                              : to_string(scalar_or_json());
  fail(fmt::format("expected {} but got {}", wanted, got));
}

JsonTree::JsonTree(JsonText text, WrittenBy author)
    : text_(std::move(text)),
      by_person_(author == WrittenBy::person),
      root_(std::make_shared<Json>(
          text_.parse_ordered(by_person_ ? RepeatedKeys::refused : RepeatedKeys::last_wins))) {}

std::string JsonTree::describe(Node place) const {
  Route route{by_person_};
  find_route(*root_, place.json_, route);
  if (route.text.starts_with('.')) route.text.erase(0, 1);
  return text_.locate(route.steps) + (route.text.empty() ? "" : ": " + route.text);
}

void flatten_into(Params& params, Node node, const std::string& name) {
  if (node.is_object()) {
    const std::string prefix = name.empty() ? "" : name + ".";
    for (const auto& [key, value] : node.members()) {
      flatten_into(params, value, prefix + key);
    }
  } else if (!node.is_null()) {
    params[name] = node.scalar_or_json();
  }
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
