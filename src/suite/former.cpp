#include "suite/former.hpp"

#include <algorithm>

#include "model/op.hpp"
#include "ops/registry.hpp"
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
    return read_sources(
        std::make_shared<const CaseFile>(JsonText(former.text, former.path), former.path, folder),
        budget);
  } catch (const Error&) {
    return {};
  }
}

// Enough to tell a case from an unrelated one that happens to have its name.
std::string outline_of(const CaseSource& source) {
  std::string outline = source.settings.name + '\0' + std::string(source.op->name());
  for (const TensorSource& tensor : source.tensors) outline += '\0' + tensor.name;
  return outline;
}

// How many parts two paths share at their ends, and at their starts.
std::pair<ptrdiff_t, ptrdiff_t> shared_parts(const Path& a, const Path& b) {
  const std::vector<Path> left(a.begin(), a.end());
  const std::vector<Path> right(b.begin(), b.end());
  return {
      std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend()).first - left.rbegin(),
      std::ranges::mismatch(left, right).in1 - left.begin()};
}

// Of the files that have gone, the one that today's was renamed from. None if it is new.
Sources renamed_from(const std::vector<FormerFile>& gone, const CaseFile& file,
                     const std::set<std::string>& outlines) {
  std::multimap<std::array<ptrdiff_t, 3>, Sources, std::greater<>> by_likeness;
  for (const FormerFile& former : gone) {
    Sources sources = read_former(former);
    const ptrdiff_t shared = std::ranges::count_if(
        sources, [&](const auto& source) { return outlines.contains(outline_of(*source)); });
    const auto [at_end, at_start] = shared_parts(former.path, file.folder / file.path.filename());
    if (shared > 0) by_likeness.emplace(std::array{at_end, shared, at_start}, std::move(sources));
  }
  if (by_likeness.empty()) return {};
  const auto best = by_likeness.begin();
  if (by_likeness.count(best->first) == 1) return best->second;
  throw Error(
      "{}: --base cannot tell whether this was {} or {}; give --original KERNEL@REV instead",
      file.path.string(), best->second.front()->file->path.string(),
      std::next(best)->second.front()->file->path.string());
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

bool has_same_params(const CaseSource& a, const CaseSource& b) {
  const auto same_value = [](const Given& x, const Given& y) { return x.value == y.value; };
  return std::ranges::equal(a.params, b.params,
                            [&](const auto& x, const auto& y) {
                              return x.first == y.first && same_value(x.second, y.second);
                            }) &&
         std::ranges::equal(a.matrix, b.matrix, [&](const auto& x, const auto& y) {
           return x.first == y.first && std::ranges::equal(x.second, y.second, same_value);
         });
}

// Whatever their names, labels and kernels.
bool pose_the_same_problem(const CaseSource& a, const CaseSource& b) {
  const auto same_tensor = [](const TensorSource& x, const TensorSource& y) {
    using T = TensorSource;
    constexpr std::array keys{&T::role, &T::dtype, &T::shape, &T::strides, &T::order, &T::fill};
    return x.name == y.name && std::ranges::all_of(keys, [&](Node T::*key) {
             return x.*key ? (x.*key).has_value_of(y.*key) : !(y.*key);
           });
  };
  return a.op == b.op && a.backward == b.backward && has_same_params(a, b) &&
         std::ranges::equal(a.tensors, b.tensors, same_tensor);
}

// The case that `source` was renamed from. None if two kernels are equally likely.
Source former_self(const std::vector<Source>& vanished, const CaseSource& source) {
  const KernelSpec& candidate = source.settings.candidate;
  std::multimap<std::array<bool, 4>, Source, std::greater<>> by_likeness;
  for (const Source& former : vanished) {
    if (!pose_the_same_problem(*former, source)) continue;
    const Case& then = former->settings;
    by_likeness.emplace(
        std::array{then.candidate.text == candidate.text, former->variant == source.variant,
                   then.name == source.settings.name, then.candidate == candidate},
        former);
  }
  if (by_likeness.empty()) return nullptr;
  const auto [best, end] = by_likeness.equal_range(by_likeness.begin()->first);
  const auto agrees = [first = best->second](const auto& other) {
    return other.second->settings.candidate == first->settings.candidate;
  };
  return std::all_of(best, end, agrees) ? best->second : nullptr;
}

KernelSpec original_from(const CaseSource& former, const KernelSpec& candidate) {
  const KernelSpec& then = former.settings.candidate;
  KernelSpec original = former.settings.original.value();
  const bool was_pinned = start_of_revision(then.text) != std::string::npos;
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
  std::map<Path, std::pair<const CaseFile*, std::set<std::string>>> outlines_by_file;
  for (const auto& source : today) {
    auto& [file, outlines] = outlines_by_file[source->file->path];
    file = source->file.get();
    outlines.insert(outline_of(*source));
  }
  const std::string& base = options.base.value();
  for (const auto& [path, entry] : outlines_by_file) {
    const std::vector<FormerFile> files = options.former_files(path, base);
    const bool was_there = files.size() == 1 && files[0].path == path;
    const Sources sources =
        was_there ? read_former(files[0]) : renamed_from(files, *entry.first, entry.second);
    if (was_there && sources.empty()) {
      unreadable_.insert(path);
      notes_.push_back(fmt::format(
          "{} had no valid cases at {}, so its originals have today's keys", path.string(), base));
    } else if (!was_there && !sources.empty()) {
      const Path old =
          sources.front()->file->path.lexically_proximate(std::filesystem::current_path());
      notes_.push_back(fmt::format("{} was {} at {}", path.string(), old.string(), base));
    }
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
    } catch (const NodeError&) {
      continue;  // it can still be matched by name
    }
  }
}

FormerSuite::Match FormerSuite::match_for(const CaseSource& source) const {
  if (const auto found = by_title_.find(title_of(source)); found != by_title_.end())
    return {found->second};
  if (Source former = former_self(vanished_, source)) return {std::move(former)};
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
  // The base has that slowdown in it already, so any that is found now is another.
  std::optional<KnownFailure>& known = changed->settings.known_failure;
  if (is_same_case && known && is_cost(known->kind) && known == former->settings.known_failure)
    known.reset();
  return made = changed;
}

}  // namespace kg
