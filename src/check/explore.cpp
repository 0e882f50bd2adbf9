#include "check/explore.hpp"

#include <algorithm>
#include <regex>

#include "base/error.hpp"
#include "base/random.hpp"
#include "check/neighbours.hpp"
#include "exec/scene.hpp"
#include "model/op.hpp"

namespace kg {
namespace {

constexpr int max_shrinking_attempts = 200;
// Exploring ends at this many distinct failures, or at the second time-out.
constexpr size_t most_failures = 8;

struct Failure {
  Neighbour neighbour;
  Case failed;
  Observation seen;
  std::set<std::string> changes;  // from the sizes that exploring starts at
};

// What two neighbours with one fault have in common. How wrong values show varies with the size.
std::string symptom_of(const Observation& seen) {
  using enum FindingKind;
  if (seen.kind != kernel_error && seen.kind != crash)
    return seen.output.empty() || seen.kind == out_of_bounds ? std::string(name_of(seen.kind))
                                                             : "values";
  const std::string words = seen.message.substr(0, seen.message.find('\n'));
  static const std::regex number("0x[0-9a-f]+|[-0-9.]+");
  return std::regex_replace(words.substr(0, 200), number, "");
}

// Whether it shows the same, and has all the changes that were enough for the earlier one.
bool is_explained_by(const Failure& failure, const Failure& earlier) {
  return symptom_of(failure.seen) == symptom_of(earlier.seen) &&
         std::ranges::includes(failure.changes, earlier.changes);
}

class Explorer {
 public:
  Explorer(const Case& declared, const CheckCase& check_case, const Policy& policy)
      : declared_(declared),
        sizes_(affordable_sizes(declared)),
        check_(check_case),
        policy_(policy) {}

  bool with_probes = false;
  bool any_refused = false;
  std::shared_ptr<const Scene> last_scene;

  int64_t tried() const { return tried_; }

  // An empty size is a change of its own, since kernels treat it apart.
  std::set<std::string> changes_of(const Neighbour& neighbour) const {
    const Params start = declared_.problem.params.with(sizes_);
    std::set<std::string> changes;
    for (const auto& [name, value] : neighbour.params) {
      if (!start.contains(name) || start.at(name) != value)
        changes.insert(value == Value(int64_t{0}) ? name + "=0" : name);
    }
    if (neighbour.storage) changes.insert("the layout of " + neighbour.tensor);
    return changes;
  }

  std::optional<Failure> attempt(const Neighbour& neighbour) {
    std::optional<Case> one = neighbour.build(declared_);
    if (!one) return std::nullopt;
    const auto [known, is_new] = seen_.try_emplace(to_case_file(*one));
    if (is_new) known->second = fault_of(*one);
    if (!known->second) return std::nullopt;
    Failure failure{neighbour, std::move(*one), *known->second, changes_of(neighbour)};
    known->second->scene.reset();  // hundreds may fail, and each holds its tensors
    return failure;
  }

  // Makes one size at a time smaller for as long as the case still fails in that way.
  Failure shrink(Failure failure) {
    const std::vector<std::string> names = size_params(failure.failed);
    const std::set<std::string> culprits = failure.changes;
    // A size that fails by itself would lead to another fault.
    const auto strays = [&](const std::string& name, int64_t size) {
      if (culprits.empty() || culprits.contains(name)) return false;
      const std::optional<Failure> alone = attempt({sizes_.with({{name, size}})});
      return alone && policy_.is_fault(alone->seen);
    };
    int attempts = failure.seen.kind == FindingKind::timeout ? 0 : max_shrinking_attempts;
    for (bool progress = true; std::exchange(progress, false);) {
      for (const std::string& name : names) {
        const int64_t size = failure.failed.problem.params.integer(name);
        for (const int64_t wanted :
             {int64_t{1}, int64_t{2}, size / 4, size / 2, size / 2 + 1, size - size / 4,
              size - declared_.rule_for(name).multiple_of}) {
          const int64_t smaller = declared_.rule_for(name).raised(wanted);
          if (smaller < 1 || smaller >= size || attempts-- <= 0 || strays(name, smaller)) continue;
          Neighbour next = failure.neighbour;
          next.params[name] = smaller;
          std::optional<Failure> again = attempt(next);
          if (!again || !policy_.is_fault(again->seen) ||
              symptom_of(again->seen) != symptom_of(failure.seen))
            continue;
          failure = std::move(*again);
          progress = true;
          break;
        }
      }
    }
    return failure;
  }

  // Checks it once more, if its scene has been let go.
  void restore_scene(Failure& failure) {
    if (failure.seen.scene || !has_scenes_) return;
    if (const std::optional<Observation> again = fault_of(failure.failed))
      failure.seen.scene = again->scene;
  }

 private:
  std::optional<Observation> fault_of(Case one) {
    one.probes = one.probes && with_probes;
    try {
      Evidence evidence = check_(one);
      last_scene = evidence.declared_scene;
      const bool is_refused = evidence.figures.candidate.is_unsupported();
      any_refused = any_refused || is_refused;
      if (is_refused || !is_judgeable(evidence.seen)) return std::nullopt;
      // A fault that the original shares must not hide one that it does not.
      std::ranges::stable_sort(evidence.seen, {}, &Observation::original_too);
      const Observation* found = policy_.first_fault(evidence.seen);
      if (found == nullptr) {
        tried_ += has_kind(evidence.seen, FindingKind::reference_unavailable) ? 0 : 1;
        return std::nullopt;
      }
      if (found->kind == FindingKind::out_of_memory) return std::nullopt;
      ++tried_;
      Observation seen = *found;
      seen.stage = "explore";
      seen.where.reset();
      if (!seen.scene) seen.scene = last_scene;
      has_scenes_ = has_scenes_ || seen.scene;
      if (!seen.original_too && only_loses_precision(evidence) && !fails_on_another_seed(one))
        seen.circumstance = Circumstance::one_seed_only;
      return seen;
    } catch (const Error&) {  // its values do not suit its new sizes
      return std::nullopt;
    }
  }

  bool only_loses_precision(const Evidence& evidence) const {
    return std::ranges::all_of(evidence.seen, [&](const Observation& seen) {
      return !policy_.is_fault(seen) || seen.kind == FindingKind::precision_loss;
    });
  }

  // The tight budget is statistical, and many neighbours are many chances to stray just outside it.
  bool fails_on_another_seed(Case one) const {
    for (int tries = 0; tries < 2; ++tries) {
      one.seed = derive_seed(one.seed, "confirmation");
      if (policy_.first_fault(check_(one).seen) != nullptr) return true;
    }
    return false;
  }

  const Case& declared_;
  Params sizes_;  // at which exploring starts
  const CheckCase& check_;
  const Policy& policy_;
  std::map<std::string, std::optional<Observation>> seen_;  // by definition
  bool has_scenes_ = false;
  int64_t tried_ = 0;
};

std::shared_ptr<const Scene> named_after(const std::string& neighbour,
                                         const std::shared_ptr<const Scene>& scene) {
  if (!scene) return nullptr;
  const auto named = std::make_shared<Scene>(*scene);
  named->name = fmt::format("{}, on {}", neighbour, scene->name);
  return named;
}

Observation report(const Case& declared, Failure failure) {
  Observation seen = std::move(failure.seen);
  const char* doubt = seen.original_too ? ", where the original does not pass either"
                      : seen.circumstance == Circumstance::one_seed_only ? ", on one seed of three"
                                                                         : "";
  seen.message.insert(
      0, fmt::format("with {}{}: ", failure.neighbour.spelling(declared.problem.params), doubt));
  for (const std::string& name : size_params(declared)) {
    if (failure.changes.contains(name + "=0"))
      seen.message += fmt::format(
          "\n"
          R"(if {0} is never 0, set "sizes": {{"{0}": {{"min": 1}}}})",
          name);
  }
  seen.case_file = to_case_file(failure.failed);
  seen.neighbour = failure.neighbour.spelling();
  seen.scene = named_after(seen.neighbour, seen.scene);
  return seen;
}

// The first neighbour to show each fault. The first that only warns goes into the evidence.
std::vector<Failure> distinct_failures(Explorer& explorer, const Case& declared,
                                       const Policy& policy, int64_t reach, Evidence& evidence) {
  std::vector<Failure> failures;
  bool warned = std::ranges::count(evidence.seen, "explore", &Observation::stage) > 0;
  for (const Neighbour& neighbour : neighbours_of(declared, reach)) {
    // Each hang costs the whole time limit.
    const auto hangs = [](const Failure& one) { return one.seen.kind == FindingKind::timeout; };
    if (failures.size() == most_failures || std::ranges::count_if(failures, hangs) > 1) break;
    const auto hang = std::ranges::find_if(failures, hangs);
    if (hang != failures.end() &&
        std::ranges::includes(explorer.changes_of(neighbour), hang->changes))
      continue;
    std::optional<Failure> failure = explorer.attempt(neighbour);
    evidence.figures.neighbours_explored = explorer.tried();
    if (!failure) continue;
    if (!policy.is_fault(failure->seen)) {
      if (!std::exchange(warned, true))
        evidence.seen.push_back(report(declared, std::move(*failure)));
    } else if (std::ranges::none_of(failures,
                                    std::bind_front(is_explained_by, std::cref(*failure)))) {
      failures.push_back(std::move(*failure));
    }
  }
  return failures;
}

}  // namespace

void check_named_neighbours(const Case& declared, const CheckCase& check_case, const Policy& policy,
                            int64_t reach, std::span<const std::string> spellings,
                            Evidence& evidence) {
  Explorer explorer(declared, check_case, policy);
  for (const std::string& spelling : spellings) {
    try {
      if (auto failure = explorer.attempt(parse_neighbour(spelling, declared, reach)))
        evidence.seen.push_back(report(declared, std::move(*failure)));
    } catch (const Error& error) {
      throw Error("--neighbour {}: {}", spelling, error.what());
    }
    evidence.figures.neighbours_explored = explorer.tried();
    evidence.named_scene = named_after(spelling, explorer.last_scene);
  }
}

void explore(const Case& declared, const CheckCase& check_case, const Policy& policy, int64_t reach,
             Evidence& evidence) {
  // A trained model cannot be made small enough to run hundreds of times.
  if (!declared.problem.op->model_files(declared.problem).empty()) return;
  Explorer explorer(declared, check_case, policy);
  for (Observation& seen : evidence.seen) {
    if (!policy.is_fault(seen) || seen.stage == "timing") continue;
    if (seen.kind == FindingKind::timeout || seen.stage == "explore") return;
    explorer.with_probes = !seen.stage.empty();
    if (auto failure = explorer.attempt({affordable_sizes(declared)}))
      seen.case_file = to_case_file(explorer.shrink(std::move(*failure)).failed);
    return;
  }

  std::set<std::string> reported;
  for (Failure& failure : distinct_failures(explorer, declared, policy, reach, evidence)) {
    Failure smallest = explorer.shrink(std::move(failure));
    if (!reported.insert(to_case_file(smallest.failed)).second) continue;
    explorer.restore_scene(smallest);
    evidence.seen.push_back(report(declared, std::move(smallest)));
  }
  if (explorer.any_refused)
    evidence.add({{.kind = FindingKind::skipped, .circumstance = Circumstance::unsupported}});
}

}  // namespace kg
