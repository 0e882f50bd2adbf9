#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/params.hpp"
#include "json/text.hpp"

namespace kg::codec {

class JsonTree;
class JsonWriter;
struct Member;

// One value in a JsonTree. Asking for what it is not throws an Error that names its place.
class Node {
 public:
  Node(const JsonTree& tree, const nlohmann::ordered_json& value) : tree_(&tree), value_(&value) {}

  bool operator==(const Node&) const = default;  // the same place, not an equal value

  bool is_object() const;
  bool is_array() const;
  bool is_null() const;

  // Empty when the key is missing or null, or this is no object.
  std::optional<Node> find(std::string_view key) const;
  std::vector<Member> members() const;
  std::vector<Node> items() const;
  void expect_object() const;

  // Numbers may be written as strings, and whole ones as 4096.0.
  std::optional<double> try_number() const;
  double number() const;
  int64_t integer() const;
  uint64_t unsigned_integer() const;
  bool boolean() const;
  const std::string& string() const;
  Value scalar() const;  // anything else gives its JSON text

  std::string dump() const;
  size_t depth() const;

  [[noreturn]] void fail(const std::string& cause) const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  void write(JsonWriter& writer) const;

  const JsonTree* tree_;
  const nlohmann::ordered_json* value_;
};

struct Member {
  std::string_view key;
  Node value;
};

// A parsed text. It keeps the JSON library, which is slow to compile, in one source file.
class JsonTree {
 public:
  explicit JsonTree(JsonText text);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;
  ~JsonTree();

  Node root() const { return {*this, *root_}; }
  // "FILE:LINE:COLUMN: cases.3.status"
  std::string place_of(const nlohmann::ordered_json& value) const;

 private:
  JsonText text_;
  std::unique_ptr<nlohmann::ordered_json> root_;
};

// Adds every scalar under `node`, with nested keys joined by dots after `name`.
void flatten_into(Params& params, const Node& node, const std::string& name = "");

}  // namespace kg::codec
