#include "check/explore.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "check/neighbours.hpp"
#include "model/op.hpp"

namespace kg {
namespace {

constexpr int max_shrinking_attempts = 200;

struct Failure {
  Neighbour neighbour;
  Case failed;
  Observation seen;
};

class Explorer {
 public:
  Explorer(const Case& declared, const CheckCase& check_case, const Policy& policy)
      : declared_(declared), check_(check_case), policy_(policy) {}

  bool with_probes = false;
  bool any_refused = false;

  int64_t tried() const { return tried_; }

  std::optional<Failure> attempt(const Neighbour& neighbour) {
    std::optional<Case> one = neighbour.build(declared_);
    if (!one) return std::nullopt;
    const std::string definition = to_case_file(*one);
    if (std::ranges::count(seen_, definition) > 0) return std::nullopt;
    seen_.push_back(definition);
    Case quick = *one;
    quick.probes = quick.probes && with_probes;
    try {
      Evidence evidence = check_(quick);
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
      Failure failure{neighbour, std::move(*one), *found};
      Observation& seen = failure.seen;
      seen.stage = "explore";
      seen.where.reset();
      if (!seen.original_too && only_loses_precision(evidence) && !fails_on_another_seed(quick))
        seen.circumstance = Circumstance::one_seed_only;
      return failure;
    } catch (const Error&) {  // its values do not suit its new sizes
      return std::nullopt;
    }
  }

  // Makes one size at a time smaller for as long as the case still fails.
  Failure shrink(Failure failure) {
    const std::vector<std::string> names = size_params(failure.failed);
    int attempts = failure.seen.kind == FindingKind::timeout ? 0 : max_shrinking_attempts;
    for (bool progress = true; std::exchange(progress, false);) {
      for (const std::string& name : names) {
        const int64_t size = failure.failed.problem.params.integer(name);
        for (const int64_t smaller : {int64_t{1}, int64_t{2}, size / 4, size / 2, size / 2 + 1,
                                      size - size / 4, size - 1}) {
          if (smaller < 1 || smaller >= size || attempts-- <= 0) continue;
          Neighbour next = failure.neighbour;
          next.params[name] = smaller;
          std::optional<Failure> again = attempt(next);
          if (!again || !policy_.is_fault(again->seen)) continue;
          failure = std::move(*again);
          progress = true;
          break;
        }
      }
    }
    return failure;
  }

 private:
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
  const CheckCase& check_;
  const Policy& policy_;
  std::vector<std::string> seen_;
  int64_t tried_ = 0;
};

Observation report(const Case& declared, Failure failure) {
  std::vector<std::string> changes;
  for (const auto& [name, value] : failure.neighbour.params) {
    const auto before = declared.problem.params.find(name);
    if (before == declared.problem.params.end() || before->second != value)
      changes.push_back(fmt::format("{}={}", name, to_string(value)));
  }
  if (failure.neighbour.storage)
    changes.push_back(failure.neighbour.tensor + " " + failure.neighbour.storage_name);
  Observation seen = std::move(failure.seen);
  const char* doubt = seen.original_too ? ", where the original does not pass either"
                      : seen.circumstance == Circumstance::one_seed_only ? ", on one seed of three"
                                                                         : "";
  seen.message.insert(0, fmt::format("with {}{}: ", join(changes, ", "), doubt));
  seen.case_file = to_case_file(failure.failed);
  return seen;
}

}  // namespace

void explore(const Case& declared, const CheckCase& check_case, const Policy& policy, int64_t reach,
             Evidence& evidence) {
  // A trained model cannot be made small enough to run hundreds of times.
  if (!declared.problem.op->model_files(declared.problem).empty()) return;
  Explorer explorer(declared, check_case, policy);
  for (Observation& seen : evidence.seen) {
    if (!policy.is_fault(seen) || seen.stage == "timing" || seen.stage == "sanitize") continue;
    if (seen.kind == FindingKind::timeout) return;
    explorer.with_probes = !seen.stage.empty();
    if (auto failure = explorer.attempt({affordable_sizes(declared)}))
      seen.case_file = to_case_file(explorer.shrink(std::move(*failure)).failed);
    return;
  }

  bool warned = false;
  for (const Neighbour& neighbour : neighbours_of(declared, reach)) {
    std::optional<Failure> failure = explorer.attempt(neighbour);
    evidence.figures.neighbours_explored = explorer.tried();
    if (!failure) continue;
    if (policy.is_fault(failure->seen))
      return evidence.seen.push_back(report(declared, explorer.shrink(std::move(*failure))));
    if (!std::exchange(warned, true))
      evidence.seen.push_back(report(declared, std::move(*failure)));
  }
  if (explorer.any_refused)
    evidence.add({{.kind = FindingKind::skipped, .circumstance = Circumstance::unsupported}});
}

}  // namespace kg
