#include "compare/diff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "base/text.hpp"
#include "report/facts.hpp"

namespace kg {
namespace {

// Calls visit(old, new) for each name in either list, with null for the side that lacks it.
template <typename T>
void match_up(const std::vector<T>& before, const std::vector<T>& after, std::string T::*name,
              const auto& visit) {
  if (std::ranges::equal(before, after, {}, name, name)) {
    for (size_t i = 0; i < after.size(); ++i) visit(&before[i], &after[i]);
    return;
  }
  const T* const none = nullptr;
  std::unordered_map<std::string_view, const T*> unmatched;
  for (const T& item : before) unmatched.emplace(item.*name, &item);
  for (const T& item : after) {
    const auto match = unmatched.extract(item.*name);
    visit(match ? match.mapped() : none, &item);
  }
  for (const T& item : before) {
    if (unmatched.contains(item.*name)) visit(&item, none);
  }
}

auto rank_of(const Change& change) {
  return std::tuple(!change.regression, change.kind, -change.factor);
}

std::vector<Change> changes_of_status(const ResultRow* before, const ResultRow* after) {
  if (after == nullptr) return {{ChangeKind::removed}};
  const bool fails = after->status == CaseStatus::failed;
  if (before == nullptr) {
    if (fails) return {{ChangeKind::newly_failing, true}, {ChangeKind::added}};
    return {{ChangeKind::added}};
  }
  if (before->status == after->status) return {};
  if (fails) return {{ChangeKind::newly_failing, true}};
  const bool passes = after->status == CaseStatus::passed;
  return {{passes ? ChangeKind::newly_passing : ChangeKind::newly_skipped}};
}

// Figures come and go with --no-timing and the like, but a check that vanished is news.
bool is_check(const Measure& measure) {
  const MeasureKind kind = measure.rules.kind;
  return !measure.rules.advisory &&
         (is_text(kind) || kind == MeasureKind::verdict || kind == MeasureKind::metric);
}

void add_changes_of_measures(CaseDiff& diff, const DiffOptions& options, Circumstances known) {
  const bool same_status = diff.before->status == diff.after->status;
  const auto compare = [&](const Measure* before, const Measure* after) {
    if (before != nullptr && after != nullptr) {
      // Once the status has changed, only what explains it is worth a line.
      if (!same_status && (after->rules.advisory || after->rules.kind == MeasureKind::exact))
        return;
      if (const auto change = compare_measures(*before, *after, options, known)) {
        diff.changes.push_back(*change);
      }
    } else if (same_status && before != nullptr &&
               (is_check(*before) || diff.after->measures.empty())) {
      diff.changes.push_back({ChangeKind::measure_removed, false, before, nullptr});
    } else if (same_status && after != nullptr && after->rules.kind == MeasureKind::exact) {
      diff.changes.push_back({ChangeKind::value_changed, false, nullptr, after});
    }
  };
  match_up(diff.before->measures, diff.after->measures, &Measure::name, compare);
}

std::vector<FactChange> diff_facts(const Params& before, const Params& after) {
  if (before == after) return {};
  const auto value_in = [](const Params& params, const std::string& name) {
    const auto found = params.find(name);
    return found == params.end() ? std::nullopt : std::optional(found->second);
  };
  std::vector<FactChange> changes;
  for (const std::string& name : differing_names(before, after))
    changes.push_back({name, value_in(before, name), value_in(after, name)});
  return changes;
}

// What says which code a side ran. A library that has been rebuilt differs with the same sources.
Params code_facts(const std::string& side, const KernelRecord& kernel) {
  Params facts;
  for (const auto& [name, digest] : kernel.sources)
    facts[fmt::format("{} {}", side, name)] = digest;
  if (!kernel.compiler.empty()) facts[side + " compiler"] = kernel.compiler;
  // Those of an old revision name the folder that it was built in.
  if (kernel.revision.empty()) facts[side + " flags"] = join(kernel.flags, " ");
  return facts;
}

class CaseDiffer {
 public:
  explicit CaseDiffer(const Diff& whole) : whole_(whole) {}

  CaseDiff diff(const ResultRow* before, const ResultRow* after) {
    CaseDiff one{before, after, changes_of_status(before, after)};
    if (before != nullptr && after != nullptr) {
      add_changes_of_measures(
          one, whole_.options,
          {!conflicting_names(before->work, after->work).empty(), !whole_.other_hardware.empty()});
      add_causes(one);
    }
    for (Change& change : one.changes)
      change.regression |= std::ranges::count(whole_.options.fail_on, change.kind) > 0;
    std::ranges::stable_sort(one.changes, {}, rank_of);
    return one;
  }

 private:
  // One file may serve thousands of cases, so it is named only for those that have changed.
  void add_causes(CaseDiff& one) {
    const auto add = [&](ChangeKind kind, const std::vector<FactChange>& facts) {
      for (const FactChange& fact : facts) one.changes.push_back({.kind = kind, .fact = fact});
    };
    std::vector<FactChange> work = diff_facts(one.before->work, one.after->work);
    // A case that did not run has recorded no tensors.
    if (one.before->status != one.after->status)
      std::erase_if(work, [](const FactChange& fact) { return !fact.before || !fact.after; });
    add(ChangeKind::param_changed, work);
    add(ChangeKind::param_changed, diff_facts(one.before->settings, one.after->settings));
    if (one.changes.empty()) return;
    add(ChangeKind::source_changed,
        of_code("candidate", one.before->candidate, one.after->candidate));
    add(ChangeKind::source_changed, of_code("original", one.before->original, one.after->original));
  }

  const std::vector<FactChange>& of_code(const std::string& side, const std::string& old_key,
                                         const std::string& new_key) {
    const auto [known, is_new] = code_changes_.try_emplace({side, old_key, new_key});
    if (is_new && !old_key.empty() && !new_key.empty()) {
      known->second = diff_facts(code_facts(side, kernel_in(*whole_.before, old_key)),
                                 code_facts(side, kernel_in(*whole_.after, new_key)));
      if (old_key != new_key) known->second.push_back({side, old_key, new_key});
    }
    return known->second;
  }

  const Diff& whole_;
  std::map<std::array<std::string, 3>, std::vector<FactChange>> code_changes_;
};

// The files and variables behind each kernel that both sets have.
Params kernel_facts(const ResultSet& results, const ResultSet& other) {
  Params facts;
  for (const auto& entry : results.kernels) {
    // Clang 14, which builds the fuzzers, cannot capture a structured binding.
    const std::string& key = entry.first;
    const KernelRecord& kernel = entry.second;
    const auto twin = other.kernels.find(key);
    if (twin == other.kernels.end()) continue;
    const auto add = [&](std::string_view group, const std::string& name,
                         const std::string& value) {
      facts[fmt::format("kernels.{}.{}.{}", key, group, name)] = value;
    };
    for (const auto& [name, digest] : kernel.sources) add("sources", name, digest);
    for (const auto& [name, digest] : kernel.env) add("env", name, digest);
    if (twin->second.loaded.empty()) continue;  // it was not recorded
    for (const auto& [name, fingerprint] : kernel.loaded) {
      if (fingerprint != absent_fingerprint && !kernel.sources.contains(name))
        add("loaded", name, fingerprint);
    }
  }
  return facts;
}

std::vector<std::string> why_incomplete(const Diff& diff) {
  for (const ResultSet* results : {diff.before, diff.after}) {
    if (results->rows.empty()) return {results->file + " holds no results"};
  }
  const auto was_run = [](const ResultRow* row) {
    return row && row->status != CaseStatus::skipped &&
           (!row->measures.empty() || row->status == CaseStatus::failed);
  };
  const auto in_both = [&](const CaseDiff& one) {
    if (!was_run(one.before) || !was_run(one.after)) return false;
    const auto is_shared = [&](const Measure& measure) {
      return std::ranges::count(one.before->measures, measure.name, &Measure::name) > 0;
    };
    return one.before->status != one.after->status ||
           std::ranges::any_of(one.after->measures, is_shared);
  };
  if (std::ranges::none_of(diff.unchanged, was_run) &&
      std::ranges::none_of(diff.changed, in_both)) {
    if (diff.before->lacks_unit != diff.after->lacks_unit)
      return {"only one of the files names its unit; give the other's with --unit"};
    return {"the two files have no case in common that both have run"};
  }
  const auto has_leapt = [](const CaseDiff& one) {
    return std::ranges::any_of(one.changes, [](const Change& change) { return change.factor > 2; });
  };
  if (diff.after->lacks_unit && std::ranges::any_of(diff.changed, has_leapt))
    return {"figures have doubled or halved, and nothing says which is better; give their --unit"};
  const auto lost = [](const CaseDiff& one) {
    const ChangeKind kind = one.changes.front().kind;
    return kind == ChangeKind::removed || kind == ChangeKind::newly_skipped;
  };
  std::vector<std::string> reasons;
  if (std::ranges::none_of(diff.changed, lost)) return reasons;
  for (const std::string& reason : diff.after->incomplete_reasons) {
    reasons.push_back("the new report is incomplete: " + reason);
  }
  return reasons;
}

}  // namespace

Diff diff_results(const ResultSet& before, const ResultSet& after, const DiffOptions& options) {
  Diff diff{&before, &after, options};
  diff.other_hardware = conflicting_names(before.hardware, after.hardware);
  CaseDiffer differ(diff);
  match_up(before.rows, after.rows, &ResultRow::id,
           [&](const ResultRow* old, const ResultRow* now) {
             if (!any_glob_matches(options.only, (now != nullptr ? now : old)->id)) return;
             CaseDiff one = differ.diff(old, now);
             if (one.changes.empty()) {
               diff.unchanged.push_back(now);
             } else {
               diff.changed.push_back(std::move(one));
             }
           });
  std::ranges::sort(diff.changed, {}, [](const CaseDiff& one) {
    return std::pair(rank_of(one.changes.front()), std::string_view(one.row().id));
  });
  diff.environment = diff_facts(before.environment.with(kernel_facts(before, after)),
                                after.environment.with(kernel_facts(after, before)));
  diff.incomplete_reasons = why_incomplete(diff);
  if (!diff.incomplete_reasons.empty()) diff.status = RunStatus::incomplete;
  if (std::ranges::any_of(diff.changed, &CaseDiff::regressed)) diff.status = RunStatus::failed;
  return diff;
}

std::vector<const Change*> unproved_slowdowns(const Diff& diff) {
  std::vector<const Change*> slowdowns;
  for (const CaseDiff& one : diff.changed) {
    for (const Change& change : one.changes) {
      if (change.kind == ChangeKind::time_worse && !change.regression &&
          !change.after->rules.advisory)
        slowdowns.push_back(&change);
    }
  }
  return slowdowns;
}

}  // namespace kg
