#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/params.hpp"
#include "json/text.hpp"

namespace kg {

struct Member;

// One value in a case file. It stands for its place too, so whatever is wrong with it can be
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

  // Each throws CaseError when the value is of another type.
  std::vector<Member> members() const;
  std::vector<Node> items() const;
  const std::string& text() const;
  Value scalar() const;
  bool flag() const;
  uint64_t unsigned_integer() const;
  // The index of the text among `names`, in any letter case.
  size_t choice(std::span<const std::string_view> names) const;

  std::vector<Node> one_or_many() const { return is_array() ? items() : std::vector{*this}; }
  Node find(std::string_view key) const;  // no value when absent, or when this is not an object

  [[noreturn]] void fail(const std::string& message) const;
  [[noreturn]] void expected(std::string_view wanted) const;

 private:
  friend class Document;
  explicit Node(const nlohmann::ordered_json& json) : json_(&json) {}

  const nlohmann::ordered_json* json_ = nullptr;
};

struct Member {
  const std::string& key;
  Node value;
};

// Finding a place's line takes a pass over the file, so what() is the bare cause, and
// Document::describe adds the place to an error that is to be shown.
class CaseError : public Error {
 public:
  CaseError(Node place, const std::string& cause) : Error(cause), place_(place) {}
  Node place() const { return place_; }

 private:
  Node place_;
};

// The file is well written but describes an invalid problem, as "expect": "error" allows.
class InvalidCase : public CaseError {
 public:
  using CaseError::CaseError;
};

// Owns what the Nodes of one file point to.
class Document {
 public:
  explicit Document(JsonText text);

  Node root() const { return Node(*root_); }
  // "FILE:LINE:COLUMN: cases[2].params.heads"
  std::string describe(Node place) const;

 private:
  JsonText text_;
  std::shared_ptr<const nlohmann::ordered_json> root_;
};

// `unknown KIND "NAME"; did you mean "NEAREST"?`
std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known);

// A JSON string literal, which is also how messages show the user's text.
std::string json_quote(std::string_view text);

// True or false in any letter case, or 0 or 1.
std::optional<bool> as_flag(const Value& value);

}  // namespace kg
