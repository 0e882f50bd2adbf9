#include "report/codec/decoder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace kg::codec {

Node Decoder::find(std::string_view key) {
  if (unknown_ == UnknownKeys::refused) known_keys_.emplace_back(key);
  return object_.find_set(key);
}

// An unknown key is reported first, since it is often the missing one misspelt.
void Decoder::check_keys() const {
  if (unknown_ == UnknownKeys::refused) {
    for (const auto& [key, value] : object_.members()) {
      if (std::ranges::find(known_keys_, key) != known_keys_.end()) continue;
      value.fail(fmt::format("unknown key; did you mean \"{}\"?", nearest(key, known_keys_)));
    }
  }
  if (!missing_key_.empty()) object_.fail(fmt::format("\"{}\" is missing", missing_key_));
}

void Decoder::reject_if(const std::string& problem) const {
  if (problem.empty()) return;
  check_keys();
  object_.fail(problem);
}

void Decoder::read(const Node& node, EmbeddedByName& embedded) {
  for (const auto& [key, item] : node.members()) embedded.entries[std::string(key)] = item.dump();
}

void Decoder::read(const Node& node, Interval& target) {
  const std::vector<Node> ends = node.items();
  if (ends.size() != 2) node.expected("[low, high]");
  target = {ends[0].number(), ends[1].number()};
}

void Decoder::read(const Node& node, Params& target) {
  if (!node.is_object()) node.expected("an object");
  flatten_into(target, node);
}

}  // namespace kg::codec
