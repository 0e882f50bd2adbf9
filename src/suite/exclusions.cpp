#include "suite/exclusions.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "ops/registry.hpp"
#include "suite/op_catalog.hpp"
#include "suite/params.hpp"

namespace kg {
namespace {

constexpr size_t most_combinations = 256;  // of one entry
constexpr std::string_view separator{"\0", 1};

void check_excludable(const CaseSource& source, const std::string& name, Node place) {
  std::vector<std::string> known = names_of(catalog_of(*source.op).params);
  known.emplace_back("variant");
  for (const auto& axis : source.matrix) known.push_back(axis.first);
  for (const auto& param : source.params) known.push_back(param.first);
  const bool may_be_a_siblings = source.variant && is_custom(*source.op);
  if (!may_be_a_siblings && std::ranges::find(known, name) == known.end())
    place.fail(unknown_name("param", name, known));
}

std::string excluded_text(const CaseSource& source, const std::string& name, Node value) {
  if (name == "variant" && source.variant) {
    const std::set<std::string>& labels = *source.variant_labels;
    std::string label = to_string(value.scalar());
    if (!labels.contains(label))
      value.fail(unknown_name("variant", label, std::vector(labels.begin(), labels.end())));
    return label;
  }
  try {
    return canonical_text(*source.op, name, {value.scalar(), value});
  } catch (const InvalidCase&) {
    if (!source.settings.expect_error) throw;
    return to_string(value.scalar());
  }
}

// Nothing when the case lacks one of them.
std::optional<std::vector<std::string>> values_of(const std::vector<std::string>& names,
                                                  const Params& point, const Params& params) {
  std::vector<std::string> values;
  for (const std::string& name : names) {
    const Params& holder = point.contains(name) ? point : params;
    const auto found = holder.find(name);
    if (found == holder.end()) return std::nullopt;
    values.push_back(to_string(found->second));
  }
  return values;
}

}  // namespace

Exclusions::Key Exclusions::key_of(const CaseSource& source) {
  return {source.exclude, source.op, source.variant_labels.get(), source.settings.expect_error};
}

Exclusions::Exclusions(const CaseSource& source) : key_(key_of(source)) {
  if (!source.exclude) return;
  for (const Node written : source.exclude.one_or_many()) {
    Entry entry;
    for (const auto& [name, values] : written.members()) {
      if (names_.emplace(name, values).second) check_excludable(source, name, values);
      std::set<std::string>& texts = entry[name];
      for (const Node value : values.one_or_many())
        texts.insert(excluded_text(source, name, value));
    }
    if (entry.empty()) written.fail("an empty combination would exclude every case");
    add(std::move(entry));
  }
}

void Exclusions::add(Entry entry) {
  std::vector<std::string> names;
  size_t count = 1;
  for (const auto& [name, texts] : entry) {
    names.push_back(name);
    count = std::min(count * texts.size(), most_combinations + 1);
  }
  Group& group = groups_[names];
  if (count > most_combinations) return group.too_wide.push_back(std::move(entry));
  for (size_t index = 0; index < count; ++index) {
    std::vector<std::string> values;
    size_t rest = index;
    for (const auto& [name, texts] : entry) {
      values.push_back(*std::next(texts.begin(), static_cast<ptrdiff_t>(rest % texts.size())));
      rest /= texts.size();
    }
    group.combinations.insert(join(values, separator));
  }
}

void Exclusions::check_names(const CaseSource& source) const {
  for (const auto& [name, place] : names_) check_excludable(source, name, place);
}

bool Exclusions::excludes(const Params& point, const Params& params) const {
  for (const auto& [names, group] : groups_) {
    const auto values = values_of(names, point, params);
    if (!values) continue;
    const auto matches = [&](const Entry& entry) {
      return std::ranges::equal(entry, *values, [](const auto& wanted, const std::string& value) {
        return wanted.second.contains(value);
      });
    };
    if (group.combinations.contains(join(*values, separator)) ||
        std::ranges::any_of(group.too_wide, matches))
      return true;
  }
  return false;
}

}  // namespace kg
