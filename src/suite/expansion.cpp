#include "suite/expansion.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "suite/case_builder.hpp"
#include "suite/op_catalog.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

// For each name, the values of which a case must have one, spelt as in an id.
using Exclusion = std::map<std::string, std::set<std::string>>;

void check_excludable(const CaseSource& source, const Member& member) {
  std::vector<std::string> known = names_of(catalog_of(*source.op).params);
  known.emplace_back("variant");
  for (const auto& axis : source.matrix) known.push_back(axis.first);
  for (const auto& param : source.params) known.push_back(param.first);
  const bool may_be_a_siblings = source.variant && is_custom(*source.op);
  if (!may_be_a_siblings && std::ranges::find(known, member.key) == known.end()) {
    member.value.fail(unknown_name("param", member.key, known));
  }
}

std::string excluded_text(const CaseSource& source, const std::string& name, Node value) {
  if (name == "variant" && source.variant) {
    const std::vector<std::string>& labels = *source.variant_labels;
    std::string label = to_string(value.scalar());
    if (std::ranges::find(labels, label) == labels.end())
      value.fail(unknown_name("variant", label, labels));
    return label;
  }
  try {
    return canonical_text(*source.op, name, {value.scalar(), value});
  } catch (const InvalidCase&) {
    if (!source.settings.expect_error) throw;
    return to_string(value.scalar());
  }
}

std::vector<Exclusion> read_exclusions(const CaseSource& source) {
  std::vector<Exclusion> exclusions;
  if (!source.exclude) return exclusions;
  for (const Node entry : source.exclude.one_or_many()) {
    Exclusion& exclusion = exclusions.emplace_back();
    for (const Member& member : entry.members()) {
      check_excludable(source, member);
      std::set<std::string>& texts = exclusion[member.key];
      for (const Node value : member.value.one_or_many())
        texts.insert(excluded_text(source, member.key, value));
    }
    if (exclusion.empty()) entry.fail("an empty combination would exclude every case");
  }
  return exclusions;
}

bool matches(const Exclusion& exclusion, const Params& point, const Params& params) {
  return std::ranges::all_of(exclusion, [&](const auto& wanted) {
    const Params& holder = point.contains(wanted.first) ? point : params;
    const auto found = holder.find(wanted.first);
    return found != holder.end() && wanted.second.contains(to_string(found->second));
  });
}

// The last axis turns fastest. Nothing once `index` is past the last point.
std::optional<GivenParams> point_at(const CaseSource& source, size_t index) {
  GivenParams point;
  for (auto axis = source.matrix.rbegin(); axis != source.matrix.rend(); ++axis) {
    point[axis->first] = axis->second[index % axis->second.size()];
    index /= axis->second.size();
  }
  return index == 0 ? std::optional(std::move(point)) : std::nullopt;
}

Case build_case(const std::shared_ptr<const CaseSource>& source, const std::string& id,
                Params shown, TypedParams typed) {
  Case one = source->settings;
  one.id = id;
  one.matrix_point = std::move(shown);
  one.source = source;
  try {
    build_problem(one, std::move(typed));
    for_each_kernel(one, [&](const char* key, KernelSpec& kernel) {
      kernel.params = kernel_params(*source->op, source->params_of_kernel(key), one.problem.params);
    });
    check_sequence(one);
  } catch (const CaseError& error) {
    throw CaseError(error.place(), fmt::format("{} (in case {})", error.what(), id));
  }
  return one;
}

}  // namespace

void Expansion::add(const std::shared_ptr<const CaseSource>& source) {
  const std::vector<Exclusion> exclusions = read_exclusions(*source);
  for (size_t index = 0; const auto point = point_at(*source, index); ++index) {
    TypedParams typed = type_params(*source, *point);
    Params shown;
    for (const auto& axis : *point) shown[axis.first] = typed.values.at(axis.first);
    if (source->variant) shown["variant"] = *source->variant;
    const auto excludes = [&](const Exclusion& one) { return matches(one, shown, typed.values); };
    if (std::ranges::any_of(exclusions, excludes)) continue;

    const std::string id = case_id(source->settings.name, shown);
    claim(id, source);
    if (is_selected(id))
      cases_.push_back(build_case(source, id, std::move(shown), std::move(typed)));
  }
}

void Expansion::claim(const std::string& id, const std::shared_ptr<const CaseSource>& source) {
  const auto [owner, is_new] = owners_.try_emplace(id, source);
  if (is_new) return;
  const CaseSource& first = *owner->second;
  source->place.fail(fmt::format("the id {} is repeated; {}", json_quote(id),
                                 &first == source.get()
                                     ? "its matrix lists a value twice"
                                     : "give another \"name\" to this case or to the one at " +
                                           first.file->document.describe(first.place)));
}

bool Expansion::is_selected(const std::string& id) const {
  return only_.empty() || std::ranges::any_of(only_, [&](const std::string& glob) {
           return glob_matches(glob, id);
         });
}

}  // namespace kg
