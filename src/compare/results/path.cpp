#include "compare/results/path.hpp"

#include "base/text.hpp"

namespace kg {
namespace {

std::vector<std::string> steps_of(std::string_view path) {
  std::vector<std::string> steps;
  if (path.empty()) return steps;
  for (std::string& part : split(path, '.')) {
    if (!steps.empty() && steps.back().ends_with('\\')) {
      steps.back().back() = '.';
      steps.back() += part;
    } else {
      steps.push_back(std::move(part));
    }
  }
  return steps;
}

bool selects(std::string_view step, std::string_view key, const Node& child) {
  if (glob_matches(step, key)) return true;
  const size_t equals = step.find('=');
  if (equals == std::string_view::npos) return false;
  const auto field = child.find_set(step.substr(0, equals));
  return field && to_string(field.scalar()) == step.substr(equals + 1);
}

void descend(const JsonPlace& from, std::string_view step, std::vector<JsonPlace>& reached) {
  const auto consider = [&](std::string_view key, const Node& child) {
    if (child.is_null() || !selects(step, key, child)) return;
    JsonPlace& place = reached.emplace_back(from);
    place.trail.push_back({child, std::string(key)});
    const bool by_value = step.find('=') != std::string_view::npos;
    place.path.append(place.path.empty() ? "" : ".").append(by_value ? step : key);
  };
  if (from.node().is_object()) {
    for (const auto& [key, child] : from.node().members()) consider(key, child);
  } else if (from.node().is_array()) {
    size_t index = 0;
    for (const Node& child : from.node().items()) consider(std::to_string(index++), child);
  }
}

// Siblings share a parent, which is reached once.
void ascend(const JsonPlace& from, std::vector<JsonPlace>& reached) {
  if (from.trail.size() < 2) return;
  JsonPlace parent = from;
  parent.trail.pop_back();
  if (reached.empty() || reached.back().node() != parent.node()) reached.push_back(parent);
}

}  // namespace

std::vector<JsonPlace> follow(const JsonPlace& start, std::string_view path) {
  std::vector<JsonPlace> places{{start.trail, ""}};
  for (const std::string& step : steps_of(path)) {
    std::vector<JsonPlace> reached;
    for (const JsonPlace& place : places) {
      if (step == "^") {
        ascend(place, reached);
      } else {
        descend(place, step, reached);
      }
    }
    places = std::move(reached);
  }
  return places;
}

std::optional<Node> follow_to_first(const JsonPlace& start, std::string_view path) {
  if (path.empty()) return std::nullopt;
  const std::vector<JsonPlace> places = follow(start, path);
  if (places.empty()) return std::nullopt;
  return places.front().node();
}

std::string text_at(const JsonPlace& start, std::string_view path) {
  if (path == "~") return start.trail.back().key;
  if (path.ends_with(".~")) {
    const std::vector<JsonPlace> places = follow(start, path.substr(0, path.size() - 2));
    return places.empty() ? "" : places.front().trail.back().key;
  }
  const auto node = follow_to_first(start, path);
  return node ? to_string(node->scalar_or_json()) : "";
}

}  // namespace kg
