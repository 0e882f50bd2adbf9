#include "json/node.hpp"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "json/writer.hpp"

namespace kg::codec {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
std::optional<T> parse_whole_text(std::string_view text) {
  text = trim(text);
  T value{};
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

bool find_path(const Json& from, const Json& target, std::vector<std::string>& path) {
  if (&from == &target) return true;
  if (!from.is_structured()) return false;
  for (const auto& item : from.items()) {
    path.push_back(item.key());
    if (find_path(item.value(), target, path)) return true;
    path.pop_back();
  }
  return false;
}

bool fits_int64(const Json& value) {
  return value.is_number_unsigned() ? value.get<uint64_t>() <= INT64_MAX
                                    : value.is_number_integer();
}

}  // namespace

bool Node::is_object() const { return value_->is_object(); }
bool Node::is_array() const { return value_->is_array(); }
bool Node::is_null() const { return value_->is_null(); }

std::optional<Node> Node::find(std::string_view key) const {
  if (!is_object()) return std::nullopt;
  for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
    if (name == key && !value.is_null()) return Node(*tree_, value);
  }
  return std::nullopt;
}

void Node::expect_object() const {
  if (!is_object()) fail_expecting("an object");
}

std::vector<Member> Node::members() const {
  expect_object();
  std::vector<Member> members;
  members.reserve(value_->size());
  for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
    members.push_back({name, Node(*tree_, value)});
  }
  return members;
}

std::vector<Node> Node::items() const {
  if (!is_array()) fail_expecting("an array");
  std::vector<Node> items;
  items.reserve(value_->size());
  for (const Json& item : *value_) items.emplace_back(*tree_, item);
  return items;
}

std::optional<double> Node::try_number() const {
  if (value_->is_number()) return value_->get<double>();
  return value_->is_string() ? parse_whole_text<double>(string()) : std::nullopt;
}

double Node::number() const {
  if (const auto value = try_number()) return *value;
  fail_expecting("a number");
}

int64_t Node::integer() const {
  if (fits_int64(*value_)) return value_->get<int64_t>();
  const double value = try_number().value_or(NAN);
  if (value != std::floor(value) || std::abs(value) > 0x1p53) fail_expecting("a whole number");
  return static_cast<int64_t>(value);
}

uint64_t Node::unsigned_integer() const {
  if (value_->is_number_unsigned()) return value_->get<uint64_t>();
  const int64_t value = integer();
  if (value < 0) fail_expecting("a whole number of at least 0");
  return static_cast<uint64_t>(value);
}

bool Node::boolean() const {
  if (!value_->is_boolean()) fail_expecting("true or false");
  return value_->get<bool>();
}

const std::string& Node::string() const {
  if (!value_->is_string()) fail_expecting("a string");
  return value_->get_ref<const std::string&>();
}

Value Node::scalar() const {
  if (value_->is_string()) return string();
  if (value_->is_boolean()) return boolean();
  if (fits_int64(*value_)) return integer();
  if (value_->is_number()) return number();
  return dump();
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
  } else if (value_->is_string()) {
    writer.string(string());
  } else if (value_->is_boolean()) {
    writer.boolean(boolean());
  } else if (value_->is_number_unsigned()) {
    writer.integer(unsigned_integer());
  } else if (value_->is_number_integer()) {
    writer.integer(integer());
  } else if (value_->is_number()) {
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
  if (!value_->is_structured()) return 0;
  size_t deepest = 0;
  for (const Json& child : *value_) deepest = std::max(deepest, Node(*tree_, child).depth());
  return deepest + 1;
}

void Node::fail(const std::string& cause) const {
  throw Error(printable(tree_->place_of(*value_) + ": " + cause));
}

void Node::fail_expecting(std::string_view expected) const {
  fail(fmt::format("expected {} but got {}", expected, shortened(dump(), 60)));
}

JsonTree::JsonTree(JsonText text)
    : text_(std::move(text)), root_(std::make_unique<Json>(text_.parse_ordered())) {}

JsonTree::~JsonTree() = default;

std::string JsonTree::place_of(const Json& value) const {
  std::vector<std::string> path;
  find_path(*root_, value, path);
  return text_.locate(path) + (path.empty() ? "" : ": " + join(path, "."));
}

void flatten_into(Params& params, const Node& node, const std::string& name) {
  if (node.is_object()) {
    const std::string prefix = name.empty() ? "" : name + ".";
    for (const auto& [key, value] : node.members()) {
      flatten_into(params, value, prefix + std::string(key));
    }
  } else if (!node.is_null()) {
    params[name] = node.scalar();
  }
}

}  // namespace kg::codec
