#include "report/facts.hpp"

#include <set>

#include "base/text.hpp"

namespace kg {

std::vector<std::string> differing_names(const Params& one, const Params& other) {
  std::vector<std::string> names;
  for (const auto& [name, value] : one.with(other)) {
    if (!one.contains(name) || !other.contains(name) || to_string(one.at(name)) != to_string(value))
      names.push_back(name);
  }
  return names;
}

Params joint_facts(std::span<const Params* const> all) {
  Params joint;
  std::map<std::string, std::set<std::string>> values;
  for (const Params* facts : all) {
    for (const auto& [name, value] : *facts) {
      joint[name] = value;
      values[name].insert(to_string(value));
    }
  }
  for (const auto& [name, texts] : values) {
    if (texts.size() > 1) joint[name] = join(std::vector(texts.begin(), texts.end()), "; ");
  }
  return joint;
}

}  // namespace kg
