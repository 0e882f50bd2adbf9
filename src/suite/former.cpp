#include "suite/former.hpp"

#include <algorithm>

#include "ops/op.hpp"
#include "suite/expansion.hpp"
#include "suite/limits.hpp"
#include "suite/overrides.hpp"

namespace kg {
namespace {

// None if it is no valid case file, which a change may be there to repair.
Sources read_former(const FormerFile& former) {
  try {
    size_t budget = max_cases;
    const Path folder = resolve_path(std::filesystem::current_path(), former.path.parent_path());
    return read_sources(std::make_shared<const CaseFile>(CaseFile{
                            Document(JsonText(former.text, former.path)), former.path, folder}),
                        budget);
  } catch (const Error&) {
    return {};
  }
}

// Of the files that today's may have been, the one with which it shares the most names.
Sources likeliest(const std::vector<FormerFile>& files, const Path& file,
                  const std::set<std::string>& names) {
  Sources best;
  ptrdiff_t most = 0;
  for (const FormerFile& former : files) {
    Sources sources = read_former(former);
    const ptrdiff_t shared = std::ranges::count_if(
        sources, [&](const auto& source) { return names.contains(source->settings.name); });
    if (former.path != file && shared <= most) continue;
    best = std::move(sources);
    most = shared;
  }
  return best;
}

// The command line changes the base's cases as it does today's, as far as they allow.
void apply_leniently(const Sources& sources, SuiteOptions options) {
  const std::vector<std::string> settings = std::exchange(options.set, {});
  apply_options(sources, options);
  for (const std::string& setting : settings) {
    try {
      apply_options(sources, {.set = {setting}});
    } catch (const Error&) {
      continue;
    }
  }
}

bool differs_only_in_name_and_kernels(const CaseSource& a, const CaseSource& b) {
  const auto agrees_with = [](Node other) {
    return [other](const Member& member) {
      constexpr std::array ignored = {"name", "description", "candidate", "original", "reference"};
      return std::ranges::count(ignored, member.key) > 0 ||
             member.value.has_value_of(other.find(member.key));
    };
  };
  return a.op == b.op && a.variant == b.variant &&
         std::ranges::all_of(a.place.members(), agrees_with(b.place)) &&
         std::ranges::all_of(b.place.members(), agrees_with(a.place));
}

KernelSpec original_from(const CaseSource& former, const KernelSpec& candidate) {
  const KernelSpec& then = former.settings.candidate;
  KernelSpec original = former.settings.original.value();
  const bool was_pinned = then.text.find('@', then.text.find(':')) != std::string::npos;
  if (was_pinned && then.text != candidate.text) original.text = then.text;
  // The old code may have read them before anyone listed them.
  for (const Path& file : candidate.files) {
    if (std::ranges::count(original.files, file) == 0) original.files.push_back(file);
  }
  return original;
}

GivenParams params_from(const CaseSource& former, const CaseSource& today) {
  GivenParams params = former.params_of_kernel("original");
  for (const auto& [name, given] : former.params) {
    // The old kernel still reads what has since been renamed, or moved to the candidate.
    if (is_custom(*today.op) && !today.params.contains(name) && !today.matrix.contains(name))
      params.emplace(name, given);
  }
  for (auto& param : params) param.second.place = {};  // it lies in another file
  return params;
}

}  // namespace

FormerSuite::FormerSuite(const Sources& today, const SuiteOptions& options) {
  std::map<Path, std::set<std::string>> names_by_file;
  for (const auto& source : today) names_by_file[source->file->path].insert(source->settings.name);
  for (const auto& [file, names] : names_by_file) {
    const Sources sources =
        likeliest(options.former_files(file, options.base.value()), file, names);
    apply_leniently(sources, options);
    add(sources);
  }
  std::map<Title, Source> unclaimed = by_title_;
  for (const auto& source : today) {
    const auto found = by_title_.find(title_of(*source));
    if (found == by_title_.end()) continue;
    survivors_.emplace(source->settings.candidate.text, std::pair(source, found->second));
    unclaimed.erase(found->first);
  }
  for (const auto& entry : unclaimed) vanished_.push_back(entry.second);
}

void FormerSuite::add(const Sources& sources) {
  std::optional<Exclusions> exclusions;
  for (const auto& source : sources) {
    by_title_.emplace(title_of(*source), source);
    try {
      for_each_point(*source, exclusions,
                     [&](const std::string& id, const Params&, const TypedParams&) {
                       if (by_id_.emplace(id, source).second) ids_.push_back(id);
                     });
    } catch (const CaseError&) {
      continue;  // it can still be matched by name
    }
  }
}

FormerSuite::Match FormerSuite::match_for(const CaseSource& source) const {
  if (const auto found = by_title_.find(title_of(source)); found != by_title_.end())
    return {found->second};
  for (const Source& former : vanished_) {
    if (differs_only_in_name_and_kernels(*former, source)) return {former};
  }
  const KernelSpec& candidate = source.settings.candidate;
  for (auto [next, end] = survivors_.equal_range(candidate.text); next != end; ++next) {
    const auto& [sibling, former] = next->second;
    if (sibling->settings.candidate == candidate) return {former, false};
  }
  return {};
}

Source FormerSuite::with_original(const Source& source, const std::string& id) {
  const auto found = by_id_.find(id);
  const Source owner = found != by_id_.end() ? found->second : nullptr;
  Source& made = made_[{source, owner}];
  if (made) return made;
  const auto [former, is_same_case] = owner ? Match{owner} : match_for(*source);
  if (!former || former->settings.candidate.text.empty()) return made = source;
  const auto changed = std::make_shared<CaseSource>(*source);
  changed->settings.original = original_from(*former, source->settings.candidate);
  if (is_same_case) changed->kernel_params["original"] = params_from(*former, *source);
  return made = changed;
}

}  // namespace kg
