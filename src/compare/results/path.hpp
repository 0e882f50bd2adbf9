// Implements the small path language with which a layout points at values in another tool's JSON.
#pragma once

#include "json/node.hpp"

namespace kg {

// A place in a JSON file, with the way there.
struct JsonPlace {
  struct Step {
    Node node;
    std::string key;  // or index, by which its parent holds it
  };

  std::vector<Step> trail;  // from the root
  std::string path;         // as followed, with each wildcard's match spelt out

  const Node& node() const { return trail.back().node; }
  static JsonPlace root(const Node& node) { return {{{node, ""}}, ""}; }
};

// Every place that `path` leads to from `start`, nulls left out. Its steps are joined by dots:
//   name      that key, or that index of an array; `*` and `?` are wildcards; `\.` is a dot
//   key=text  the items whose `key` has that value
//   ^         the parent
// An empty path is `start` itself.
std::vector<JsonPlace> follow(const JsonPlace& start, std::string_view path);

// The first of them; none for an empty path.
std::optional<Node> follow_to_first(const JsonPlace& start, std::string_view path);

// That value as text, or "" when there is none. A last step `~` gives the key and not the value.
std::string text_at(const JsonPlace& start, std::string_view path);

}  // namespace kg
