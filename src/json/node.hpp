// Reads typed values from parsed JSON, with errors that say where in the file a value is wrong.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/params.hpp"
#include "json/text.hpp"

namespace kg {

class JsonTree;
class JsonWriter;
struct Member;

// One value in a JsonTree. It stands for its place too, so whatever is wrong with it can be
// reported there, however much later. A default Node is no value, and has no place.
class Node {
 public:
  Node() = default;
  bool operator==(const Node&) const = default;  // the same place, not an equal value
  explicit operator bool() const { return json_ != nullptr; }

  bool is_null() const;
  bool is_object() const;
  bool is_array() const;
  bool is_text() const;
  bool has_value_of(Node other) const;
  size_t depth() const;

  Node find(std::string_view key) const;      // no value when absent, or when this is not an object
  Node find_set(std::string_view key) const;  // nor when it is null

  // Each of these fails when the value is of another type.
  std::vector<Member> members() const;
  std::vector<Node> items() const;
  std::vector<Node> one_or_many() const { return is_array() ? items() : std::vector{*this}; }
  const std::string& text() const;
  Value scalar() const;
  bool flag() const;
  // Numbers may be written as text, and whole ones as 4096.0.
  double number() const;
  int64_t integer() const;
  uint64_t unsigned_integer() const;
  // The index of the text among `names`, in any letter case.
  size_t choice(std::span<const std::string> names) const;
  size_t choice(std::span<const std::string_view> names) const;

  std::optional<double> try_number() const;
  Value scalar_or_json() const;
  std::string dump() const;

  [[noreturn]] void fail(const std::string& cause) const;
  [[noreturn]] void expected(std::string_view wanted) const;

 private:
  friend class JsonTree;
  Node(const JsonTree* tree, const nlohmann::ordered_json& json) : tree_(tree), json_(&json) {}
  void write(JsonWriter& writer) const;

  const JsonTree* tree_ = nullptr;
  const nlohmann::ordered_json* json_ = nullptr;
};

struct Member {
  const std::string& key;
  Node value;
};

// From a file that a person wrote. Finding a line takes a pass over the file, and many of these are
// never shown, so what() is the bare cause and JsonTree::describe gives the place.
class NodeError : public Error {
 public:
  NodeError(Node place, const std::string& cause) : Error(cause), place_(place) {}
  Node place() const { return place_; }

 private:
  Node place_;
};

// A person's file may not repeat a key, and its Nodes throw NodeError. A program's Nodes throw an
// Error that names the place.
enum class WrittenBy : uint8_t { program, person };

// Owns what the Nodes of one text point to.
class JsonTree {
 public:
  explicit JsonTree(JsonText text, WrittenBy author = WrittenBy::program);
  JsonTree(const JsonTree&) = delete;

  Node root() const { return {this, *root_}; }
  // "FILE:LINE:COLUMN: cases[2].params.heads", or "cases.2.status" in a program's file.
  std::string describe(Node place) const;

 private:
  friend class Node;
  JsonText text_;
  bool by_person_;
  std::shared_ptr<const nlohmann::ordered_json> root_;
};

// Adds every scalar under `node`, with nested keys joined by dots after `name`.
void flatten_into(Params& params, Node node, const std::string& name = "");

// `unknown KIND "NAME"; did you mean "NEAREST"?`
std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known);
// A JSON string literal, which is also how messages show the user's text.
std::string json_quote(std::string_view text);
// True or false in any letter case, or 0 or 1.
std::optional<bool> as_flag(const Value& value);

}  // namespace kg
