#include "check/explore.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "check/neighbours.hpp"
#include "ops/decoder.hpp"
#include "run/sequence/sequence.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

constexpr int max_shrinking_attempts = 200;

struct Failure {
  Neighbour neighbour;
  Case failed;
  Finding finding;
  std::string doubt;  // why it only warns, if it does
};

bool only_loses_precision(const Validation& validation) {
  return std::ranges::all_of(validation.findings, [](const Finding& finding) {
    return finding.severity != Severity::failure || finding.kind == FindingKind::precision_loss;
  });
}

class Explorer {
 public:
  Explorer(const CaseContext& context, bool with_probes)
      : context_(context), with_probes_(with_probes) {}

  int64_t tried() const { return tried_; }

  std::optional<Failure> attempt(const Neighbour& neighbour) {
    std::optional<Case> one = neighbour.build(context_.definition);
    if (!one) return std::nullopt;
    const std::string definition = to_case_file(*one);
    if (std::ranges::count(seen_, definition) > 0) return std::nullopt;
    seen_.push_back(definition);
    Case quick = *one;
    quick.probes = quick.probes && with_probes_;
    try {
      const Validation validation = judge(quick);
      ++tried_;
      const auto found =
          std::ranges::find(validation.findings, Severity::failure, &Finding::severity);
      if (found == validation.findings.end() || validation.unsupported ||
          found->kind == FindingKind::out_of_memory)
        return std::nullopt;
      Failure failure{neighbour, std::move(*one), *found};
      if (validation.original && !validation.original_is_right) {
        failure.doubt = ", where the original does not pass either";
      } else if (only_loses_precision(validation) && !fails_on_another_seed(quick)) {
        failure.doubt = ", on one seed of three";
      }
      if (!failure.doubt.empty()) failure.finding.severity = Severity::warning;
      return failure;
    } catch (const Error&) {  // its values do not suit its new sizes
      return std::nullopt;
    }
  }

  // Makes one size at a time smaller for as long as the case still fails.
  Failure shrink(Failure failure) {
    const std::vector<std::string> names = size_params(failure.failed);
    int attempts = failure.finding.kind == FindingKind::timeout ? 0 : max_shrinking_attempts;
    for (bool progress = true; std::exchange(progress, false);) {
      for (const std::string& name : names) {
        const int64_t size = failure.failed.problem.params.integer(name);
        for (const int64_t smaller : {int64_t{1}, int64_t{2}, size / 4, size / 2, size / 2 + 1,
                                      size - size / 4, size - 1}) {
          if (smaller < 1 || smaller >= size || attempts-- <= 0) continue;
          Neighbour next = failure.neighbour;
          next.params[name] = smaller;
          std::optional<Failure> again = attempt(next);
          if (!again || again->finding.severity != Severity::failure) continue;
          failure = std::move(*again);
          progress = true;
          break;
        }
      }
    }
    return failure;
  }

 private:
  Validation judge(const Case& one) const {
    const CaseContext context{context_.kernels, one, context_.device};
    CaseResult unused;
    return is_sequence(one) ? Sequences().run(context, std::nullopt, unused) : validate(context);
  }

  // The tight budget is statistical, and many neighbours are many chances to stray just outside it.
  bool fails_on_another_seed(Case one) const {
    for (int tries = 0; tries < 2; ++tries) {
      one.seed = derive_seed(one.seed, "confirmation");
      if (any_failure(judge(one).findings)) return true;
    }
    return false;
  }

  const CaseContext& context_;
  bool with_probes_;
  std::vector<std::string> seen_;
  int64_t tried_ = 0;
};

Finding report(const Case& declared, Failure failure) {
  std::vector<std::string> changes;
  for (const auto& [name, value] : failure.neighbour.params) {
    const auto before = declared.problem.params.find(name);
    if (before == declared.problem.params.end() || before->second != value)
      changes.push_back(fmt::format("{}={}", name, to_string(value)));
  }
  if (failure.neighbour.storage)
    changes.push_back(failure.neighbour.tensor + " " + failure.neighbour.storage_name);
  Finding finding = std::move(failure.finding);
  finding.message.insert(0, fmt::format("with {}{}: ", join(changes, ", "), failure.doubt));
  finding.stage = "explore";
  finding.case_file = to_case_file(failure.failed);
  return finding;
}

void shrink_declared(const CaseContext& context, std::vector<Finding>& findings) {
  Finding& first = *std::ranges::find(findings, Severity::failure, &Finding::severity);
  if (first.kind == FindingKind::timeout) return;
  Explorer explorer(context, !first.stage.empty());
  const Neighbour start{affordable_sizes(context.definition)};
  std::optional<Failure> failure = explorer.attempt(start);
  if (failure) first.case_file = to_case_file(explorer.shrink(std::move(*failure)).failed);
}

}  // namespace

int64_t explore(const CaseContext& context, std::vector<Finding>& findings) {
  // A trained model cannot be made small enough to run hundreds of times.
  if (!checkpoint_files(context.definition.problem).empty()) return 0;
  if (any_failure(findings)) {
    shrink_declared(context, findings);
    return 0;
  }
  Explorer explorer(context, false);
  bool warned = false;
  for (const Neighbour& neighbour : neighbours_of(context.definition, context.device == "cpu")) {
    std::optional<Failure> failure = explorer.attempt(neighbour);
    if (!failure) continue;
    if (failure->finding.severity == Severity::failure) {
      const int64_t tried = explorer.tried();
      findings.push_back(report(context.definition, explorer.shrink(std::move(*failure))));
      return tried;
    }
    if (!std::exchange(warned, true))
      findings.push_back(report(context.definition, std::move(*failure)));
  }
  return explorer.tried();
}

}  // namespace kg
