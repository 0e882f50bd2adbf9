#include "suite/expansion.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "suite/case_builder.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

// The last axis turns fastest. Nothing once `index` is past the last point.
std::optional<GivenParams> point_at(const CaseSource& source, size_t index) {
  GivenParams point;
  for (auto axis = source.matrix.rbegin(); axis != source.matrix.rend(); ++axis) {
    point[axis->first] = axis->second[index % axis->second.size()];
    index /= axis->second.size();
  }
  return index == 0 ? std::optional(std::move(point)) : std::nullopt;
}

Case build_case(const Source& source, const std::string& id, Params shown, TypedParams typed) {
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
  } catch (const NodeError& error) {
    throw NodeError(error.place(), fmt::format("{} (in case {})", error.what(), id));
  }
  return one;
}

}  // namespace

void for_each_point(
    const CaseSource& source, std::optional<Exclusions>& exclusions,
    const std::function<void(const std::string&, const Params&, const TypedParams&)>& visit) {
  if (!exclusions || !exclusions->serves(source)) exclusions.emplace(source);
  exclusions->check_names(source);
  for (size_t index = 0; const auto point = point_at(source, index); ++index) {
    const TypedParams typed = type_params(source, *point);
    Params shown;
    for (const auto& axis : *point) shown[axis.first] = typed.values.at(axis.first);
    if (source.variant) shown["variant"] = *source.variant;
    if (!exclusions->excludes(shown, typed.values))
      visit(case_id(source.settings.name, shown), shown, typed);
  }
}

void Expansion::add(const Source& source) {
  for_each_point(
      *source, exclusions_,
      [&](const std::string& id, const Params& shown, const TypedParams& typed) {
        claim(id, source);
        if (!is_selected(id)) return;
        suite_.cases.push_back(build_case(
            former_ != nullptr ? former_->with_original(source, id) : source, id, shown, typed));
        if (former_ != nullptr && former_->is_new(*source, id)) suite_.new_ids.push_back(id);
      });
}

Suite Expansion::take_suite() {
  if (former_ != nullptr) {
    suite_.base_notes = former_->notes();
    std::ranges::copy_if(
        former_->ids(), std::back_inserter(suite_.removed_ids),
        [&](const std::string& id) { return !owners_.contains(id) && is_selected(id); });
  }
  return std::move(suite_);
}

void Expansion::claim(const std::string& id, const Source& source) {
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
  return options_.selects ? options_.selects(id) : any_glob_matches(options_.only, id);
}

}  // namespace kg
